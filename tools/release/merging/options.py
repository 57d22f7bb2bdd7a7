"""The `[merge]` table of the settings."""

from typing import Annotated, Literal

from msgspec import Meta

from ..project import Project
from ..settings import Table


class MergeSettings(Table, frozen=True):
    method: Literal["squash", "rebase", "merge"] = "squash"
    """For an ordinary pull request, if the repository allows it."""
    approvals: Annotated[int, Meta(ge=0, le=100)] = 1
    """How many people with write access must have approved. The branch's own rules may ask for more."""
    incident_label: Annotated[str, Meta(pattern=r"\A[^,]+\Z", max_length=50)] = "ci: sev"
    max_excused: Annotated[int, Meta(ge=0, le=10_000)] = 10
    """How many failed jobs triage may excuse."""
    timeout: Annotated[int, Meta(ge=1, le=43_200)] = 400
    """How many minutes to wait for checks."""
    queue: bool = False
    batch_size: Annotated[int, Meta(ge=1, le=100)] = 16
    workflows: tuple[str, ...] | None = None
    """The files of the workflows that test a batch. By default, those for pull requests that can be dispatched."""


def settings_of(project: Project) -> MergeSettings:
    return project.settings.table("merge", MergeSettings)
