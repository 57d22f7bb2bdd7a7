"""All that goes on GitHub Pages, as one folder: the manual, the dashboard and a preview for each open pull request.

A deployment replaces the whole site, and this folder is made afresh each time. So a closed pull request's preview goes
without anything having to remove it.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import Refusal, ReleaseError
from ..github.pulls import Pull
from ..project import Project
from . import folder, rendering
from .artifacts import OpenPulls, Unusable
from .options import DASHBOARD, PREVIEWS, settings_of

_LARGEST_PREVIEW_MB = 200
_MEGABYTE = 10**6


@dataclass(frozen=True)
class Preview:
    pr: int
    left_out: str | None
    """Why it is not published. Its address then says so."""


@dataclass(frozen=True)
class Publication:
    out: Path
    bytes: int
    previews: tuple[Preview, ...]


def require_usable(out: Path, manual: Path | None) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ReleaseError(f"{out} is not an empty folder. Remove it, or name another with --out.")
    if manual is None:
        return
    if not (manual / "index.html").is_file():
        raise ReleaseError(f"{manual} has no index.html. Build the manual first, and name its folder with --manual.")
    if out.resolve().is_relative_to(manual.resolve()):
        raise ReleaseError(f"{out} is inside the manual. Name another folder with --out.")
    for name in (DASHBOARD, PREVIEWS):
        if (manual / name).exists():
            raise ReleaseError(f"The manual has its own {name}/, which would be replaced. Rename that.")


def assemble(
    project: Project,
    out: Path,
    manual: Path | None,
    dashboard: Iterable[tuple[str, str]],
    open_pulls: OpenPulls,
    *,
    dry_run: bool = False,
) -> Publication:
    """`out` appears only when it is whole. Where there is no room for every preview, the least active go."""
    limit = settings_of(project).megabytes
    with _staged(out, dry_run) as stage:
        if manual:
            shutil.copytree(manual, stage, dirs_exist_ok=True)
        else:
            _notice(stage, "This site has a dashboard of the project's CI.", f"{DASHBOARD}/index.html", "Open it")
        # The dashboard can do without requests, and says so. A preview that went missing would be a loss.
        previews = [_preview(project, open_pulls, pull, stage) for pull in _previewed(project, open_pulls)]
        folder.write(stage / DASHBOARD, dashboard)
        size = _size(stage)
        for index, preview in reversed(list(enumerate(previews))):
            if not preview.left_out and size > limit * _MEGABYTE:
                previews[index] = _leave_out(stage, preview.pr, _no_room(limit))
                size = _size(stage)
        if size > limit * _MEGABYTE:
            raise Refusal(
                f"The manual and the dashboard take {size / _MEGABYTE:,.1f} MB, and the limit is {limit:,} MB. "
                "Show fewer commits with --commits."
            )
    return Publication(out, size, tuple(previews))


def _previewed(project: Project, open_pulls: OpenPulls) -> list[Pull]:
    return open_pulls.listed if settings_of(project).preview_artifact else []


def _preview(project: Project, open_pulls: OpenPulls, pull: Pull, stage: Path) -> Preview:
    settings, target = settings_of(project), stage / PREVIEWS / str(pull.number)
    assert settings.preview_artifact
    assert project.forge
    if not settings.fork_previews and pull.is_from_fork(project.forge.slug):
        return _leave_out(stage, pull.number, "A pull request from a fork gets none.")
    try:
        with open_pulls.archive(pull, settings.preview_artifact, _LARGEST_PREVIEW_MB) as archive:
            if archive is None:
                raise Unusable(f"No run of its head, {pull.head.sha:.9}, has left one.")
            if "index.html" not in archive.namelist():
                raise Unusable("Its artifact has no index.html.")
            size = sum(member.file_size for member in archive.infolist())
            if _size(stage) + size > settings.megabytes * _MEGABYTE:
                raise Unusable(_no_room(settings.megabytes))
            # zipfile makes no links, and drops whatever in a name would lead out of the folder.
            archive.extractall(target)
    except Unusable as error:
        return _leave_out(stage, pull.number, str(error))
    except OSError as error:
        return _leave_out(stage, pull.number, f"Its artifact cannot be unpacked ({error.strerror}).")
    return Preview(pull.number, None)


def _no_room(megabytes: int) -> str:
    return f"The site would be over its limit of {megabytes:,} MB."


def _leave_out(stage: Path, number: int, reason: str) -> Preview:
    shutil.rmtree(target := stage / PREVIEWS / str(number), ignore_errors=True)
    page = f"../../{DASHBOARD}/pulls/{number}.html"
    _notice(target, f"#{number} has no preview. {reason}", page, "See its checks")
    return Preview(number, reason)


def _notice(target: Path, text: str, link: str, label: str) -> None:
    target.mkdir(parents=True, exist_ok=True)
    page = rendering.render("notice.html", text=text, link=link, label=label)
    (target / "index.html").write_text(page, encoding="utf-8")


def _size(top: Path) -> int:
    return sum(file.stat().st_size for file in top.rglob("*") if file.is_file())


@contextmanager
def _staged(out: Path, dry_run: bool) -> Iterator[Path]:
    if not dry_run:
        out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rlrelease-", dir=None if dry_run else out.parent) as scratch:
        (stage := Path(scratch, "site")).mkdir()
        yield stage
        if not dry_run:
            stage.replace(out)
