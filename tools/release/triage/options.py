"""The `[triage]` table of the settings."""

from typing import Annotated

from msgspec import Meta

from ..project import Project
from ..settings import Table
from .reading import Rule

LONGEST_TIMEOUT = 1_000_000
_Text = Annotated[str, Meta(pattern=r"\A[^\x00]*[^\x00\s][^\x00]*\Z")]
_Label = Annotated[str, Meta(pattern=r"\A[^\x00,]*[^\x00,\s][^\x00,]*\Z", max_length=50)]


class TriageSettings(Table, frozen=True):
    required: tuple[_Text, ...] = ()
    """Jobs that must have run, beside those that branch protection names. In every pattern, `*` is any text."""
    ignored: tuple[_Text, ...] = ()
    """Jobs that are left out, such as the one that runs triage."""
    artifacts: tuple[_Text, ...] = ("*junit*", "*test*result*", "*test*report*")
    history: Annotated[int, Meta(ge=1, le=1000)] = 300
    """How many trunk commits are evidence, up to the base and again after it."""
    requests: Annotated[int, Meta(ge=1, le=100_000)] = 220
    """After how many requests to GitHub a command stops reading the trunk's runs."""
    viable_branch: _Text = "viable/strict"
    max_reruns: Annotated[int, Meta(ge=0, le=49)] = 2
    """How many times `triage rerun` reruns a job. GitHub allows 50 attempts."""
    release_after: Annotated[int, Meta(ge=1, le=1000)] = 20
    """At how many trunk commits in a row a test must pass to have recovered."""
    flaky_label: _Label = "flaky-test"
    disabled_label: _Label | None = None
    """The label of PyTorch's `DISABLED` issues. Without it, they are not read."""
    command: _Text = "python -m pytest --junitxml={junit} {tests}"
    rerun: _Text | None = None
    """The command for some tests only, where `command` cannot take them."""
    reruns: Annotated[int, Meta(ge=0, le=100)] = 3
    timeout: Annotated[float, Meta(gt=0, le=LONGEST_TIMEOUT)] | None = None
    """In seconds, for each run of the command."""
    rules: tuple[Rule, ...] = ()


def settings_of(project: Project) -> TriageSettings:
    return project.settings.table("triage", TriageSettings)
