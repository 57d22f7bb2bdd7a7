"""The `[site]` table of the settings, and the addresses that follow from it."""

from typing import Annotated

from msgspec import Meta

from ..project import Project
from ..settings import Table

DASHBOARD = "dashboard"
PREVIEWS = "previews"
_Address = Annotated[str, Meta(pattern=r"\Ahttps?://(?:[A-Za-z0-9_.:/~%-]|\{owner\}|\{repo\}){1,300}\Z")]


class SiteSettings(Table, frozen=True):
    url: _Address | None = None
    """Where `pages` is published. It may hold `{owner}` and `{repo}`. With it, triage's comment links there."""
    pulls: Annotated[int, Meta(ge=0, le=1000)] = 30
    """How many pull requests get a page and a preview, starting from the most recently active."""
    series: Annotated[int, Meta(ge=0, le=100)] = 3
    """How many release series are shown, starting from the newest."""
    backport_tags: tuple[str, ...] = ("BugFix",)
    """The kinds of commit that wait to be picked. With none, every commit does."""
    benchmarks_artifact: str = "benchmarks*"
    """The artifact of a pull request's run that holds the output of `rlbench compare --json`."""
    preview_artifact: str | None = None
    """The artifact of a pull request's run that holds its built manual. Without it, there are no previews."""
    fork_previews: bool = True
    """Whether a pull request from a fork gets a preview too."""
    megabytes: Annotated[int, Meta(ge=1, le=10_000)] = 900
    """The most that `pages` may write. GitHub Pages allows 1 GB."""


def settings_of(project: Project) -> SiteSettings:
    return project.settings.table("site", SiteSettings)


def links(project: Project, pull: int) -> dict[str, str]:
    """The published pages about a pull request, by title."""
    settings = settings_of(project)
    if settings.url is None or project.forge is None:
        return {}
    top = settings.url.format(owner=project.forge.owner, repo=project.forge.name).rstrip("/")
    found = {"Dashboard": f"{top}/{DASHBOARD}/pulls/{pull}.html"}
    if settings.preview_artifact:
        found["Docs preview"] = f"{top}/{PREVIEWS}/{pull}/"
    return found
