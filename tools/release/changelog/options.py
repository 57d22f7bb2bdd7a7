"""The `[changelog]` table of the settings."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from .. import templates
from ..errors import ReleaseError
from ..project import Project
from ..settings import Table
from ..templates import Values


class Towncrier(Table, frozen=True):
    """One run of `towncrier build`."""

    config: str
    """The file that holds `[tool.towncrier]`."""
    dir: str | None = None
    """The folder that its paths start from. Default: the one that holds `config`."""
    name: str | None = None
    version: str = "{version}"
    date: str = "{date}"
    pre_releases: bool | Literal["keep"] = True
    """False leaves all to the final release. "keep" writes a section, and keeps the fragments as `--keep` does."""


class File(Table, frozen=True):
    """A changelog whose entries gather under an "Unreleased" heading. Every text here is a template."""

    path: str
    group: str | None = None
    """The group of packages whose version `{version}` stands for here, if not the main one."""
    unreleased: str | None = None
    """That heading, if its wording is not one of the usual ones."""
    released: str | None = None
    """What a release turns it into. Default: the wording of the earlier headings."""
    links: str | None = None
    """The link definitions that take the place of `[Unreleased]: ...`. Default: like the earlier ones."""
    next: str = ""
    """What the release commit puts above the released heading."""
    next_after_minor: str | None = None
    """The same for X.Y.0, if that differs."""
    reopen: str = ""
    """What a commit after the release puts there."""
    reopen_links: str = ""
    drop_empty_sections: bool = False
    drop_comments: bool = False
    pre_releases: bool = True
    """False keeps the heading for the final release."""
    required: bool = True
    """False lets a release go ahead although the changelog has nothing for it."""

    def own(self, values: Values) -> Values:
        """The release as this changelog sees it."""
        if self.group is None:
            return values
        return replace(values, version=values.groups.get(self.group), previous=None)


class ChangelogSettings(Table, frozen=True):
    towncrier: tuple[Towncrier, ...] = ()
    files: tuple[File, ...] = ()
    notes: str | None = None
    """The changelog that holds the release notes. Default: all of the others."""


def read(project: Project) -> ChangelogSettings:
    """The settings, once their templates and paths are known to make sense."""
    settings = project.settings.table("changelog", ChangelogSettings)
    _check(project, settings, "changelog")
    for run in settings.towncrier:
        _check(project, run, "changelog.towncrier")
    for file in settings.files:
        _check(project, file, "changelog.files")
        if file.group is not None and file.group not in _group_names(project):
            raise ReleaseError(f"Bad setting `changelog.files.group`: [version.groups] has no group {file.group!r}.")
    return settings


def _check(project: Project, table: Table, name: str) -> None:
    for field, key in zip(table.__struct_fields__, table.__struct_encode_fields__, strict=True):
        value = getattr(table, field)
        if not isinstance(value, str):
            continue
        templates.check(value, f"{name}.{key}", groups=_group_names(project))
        path = PurePosixPath(value)
        if key in ("path", "config", "dir", "notes") and (path.is_absolute() or ".." in path.parts):
            raise ReleaseError(f"Bad setting `{name}.{key}`: write {value!r} as a path from the repository's top.")


def _group_names(project: Project) -> list[str]:
    version = project.settings.tables.get("version")
    groups = version.get("groups") if isinstance(version, dict) else None
    return list(groups) if isinstance(groups, dict) else []
