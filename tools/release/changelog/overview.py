"""What the settings say about the changelogs as a whole."""

from .. import templates
from ..project import Project
from ..templates import Values
from . import fragments, options


def paths(project: Project, commit: str, values: Values) -> list[str]:
    """The files that hold this release's sections."""
    settings = options.read(project)
    setups = (fragments.read(project.repo, commit, run) for run in settings.towncrier)
    built = [setup.changelog(values) for setup in setups if setup]
    return [*built, *(templates.fill(file.path, values) for file in settings.files)]


def reopens(project: Project) -> bool:
    """Whether a commit after each release adds a new "Unreleased" heading."""
    return any(file.reopen for file in options.read(project).files)
