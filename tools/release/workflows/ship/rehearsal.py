"""Shipping a throwaway copy, to a bare repository beside it and an index on loopback.

The copy has no other remote and no GitHub client, and the settings that name the real index are never used.
Only the picks are looked up beforehand, since GitHub alone may know a pull request's commits.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...errors import Refusal, ReleaseError
from ...git import copies, refs, remotes, state
from ...github.forge import Forge
from ...picking import resolutions
from ...picking.naming import Names
from ...picking.target import Target
from ...project import Project
from ...publishing import verifying
from ...publishing.commands import CommandFailed
from ...publishing.local_index import local_index
from ...publishing.options import BuildSettings, PublishSettings
from ...text import json_document, plural
from . import notes_file, remote
from .options import Request, ShipSettings
from .plan import plan_ship, with_build_settings
from .report import Console, Outcome, Report, ShipStep
from .source import branches_asked_for
from .steps import Shipment

_IGNORE_ALL = "# Written by `rlrelease ship --rehearse`.\n*\n"


@dataclass(frozen=True)
class _Copy(Project):
    links: Forge | None = None

    @cached_property
    def forge(self) -> Forge | None:
        """The real one, for the links in the notes."""
        return self.links

    @cached_property
    def github(self) -> None:
        return None


class _Rehearsal(Shipment):
    rehearsal = True

    def outline(self) -> Iterator[ShipStep]:
        yield from super().outline()
        if self.index:
            yield ShipStep("install", "planned", "from that index, and try it")

    def install(self) -> Outcome:
        assert self.index
        smoke_test = self.project.settings.table("ship", ShipSettings).smoke_test
        wheels = verifying.installable(self.project, self.report.files)
        if not wheels:
            return "skipped", "no wheel fits this machine"
        with verifying.overlay_for(self.project, self.report.files, self._artifacts.unreleased) as environment:
            try:
                environment.install_from_index(self.index.index_url, {wheel.name: wheel.version for wheel in wheels})
                environment.complete(wheel.name for wheel in wheels)
                if smoke_test:
                    said = environment.run(["sh", "-ec", smoke_test], what="The smoke test").strip()
                    return (
                        "done",
                        f"the smoke test passed: {said.splitlines()[-1] if said else 'it printed nothing':.200}",
                    )
                for wheel in wheels:
                    verifying.import_wheel(self.project, environment, wheel)
            except CommandFailed as error:
                raise Refusal(str(error)) from error
        return "done", f"imported {plural(len(wheels), 'package')} from that index"


def rehearse(project: Project, request: Request, console: Console, *, out: Path | None, dry_run: bool) -> Report:
    gates = list(project.settings.table("ship", ShipSettings).rehearsed_gates())
    rules = project.settings.table("publish", PublishSettings)
    project.repo.require_full_history()
    out = out or project.repo.root / "build" / "rehearsal"
    _require_unused(out)
    request = _with_picks_resolved(project, request, console)
    with (
        nullcontext() if dry_run else _cleared(out, console),
        tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as folder,
    ):
        scratch = Path(folder)
        copy = _copy(project, request, scratch)
        with copies.sealed(scratch / "gitconfig"), local_index(scratch / "index") as index:
            seen = remote.look(copy, request.version, branches_asked_for(copy, request))
            plan = plan_ship(copy, request, seen, dry_run=dry_run, progress=console.progress)
            strict = replace(index, pypi_rules=rules.pypi_rules, max_file_mib=rules.max_file_mib)
            target = strict if plan.packages else None
            shipment = _Rehearsal(plan, gates, target, out, console)
            if not dry_run:
                console.plan(shipment.report)
                try:
                    shipment.run()
                finally:
                    (out / "report.json").write_text(json_document(shipment.report) + "\n", encoding="ascii")
    return shipment.report


def _with_picks_resolved(project: Project, request: Request, console: Console) -> Request:
    """The request with a hash for each commit that only GitHub can name."""
    if not request.picks or project.github is None:
        return request
    target = Target(project, project.trunk.name, project.trunk.tip)
    names = Names(target)
    picks: list[str] = []
    for name in request.picks:
        try:
            commits = names.commits([name])
        except Refusal:
            raise
        except ReleaseError:
            # It may be on the release branch, which the plan knows. If not, the plan says what is wrong with it.
            picks.append(name)
            continue
        picks += [commit.sha for commit in commits]
    if names.forge.failure:
        console.progress(f"warning: GitHub could not be asked about the picks. {names.forge.failure}")
    return replace(request, picks=tuple(picks))


def _copy(project: Project, request: Request, scratch: Path) -> Project:
    """The user's refs, and a remote that holds what the real one did at the last fetch."""
    repo, name = project.repo, project.remote or "origin"
    ours = refs.listing(repo, "refs")
    tracking, tag = f"refs/remotes/{name}/", f"refs/tags/{project.release_tag(request.version)}"
    theirs = {ref: sha for ref, sha in ours.items() if ref.startswith("refs/tags/") and ref != tag}
    theirs |= {f"refs/heads/{ref.removeprefix(tracking)}": sha for ref, sha in ours.items() if ref.startswith(tracking)}
    theirs.pop("refs/heads/HEAD", None)
    clone = copies.borrow(repo, scratch / "clone", ours)
    copies.add_remote(clone, name, copies.borrow(repo, scratch / "remote.git", theirs, bare=True))
    resolutions.lend(repo, clone)

    trunk = project.trunk_option or project.settings.general.trunk or remotes.default_branch(repo, name)
    copy = _Copy(clone, project.settings, trunk, project.forge)
    python = project.settings.table("build", BuildSettings).interpreter(repo.root)
    return with_build_settings(copy, python=python)


def _require_unused(out: Path) -> None:
    marker = out / ".gitignore"
    ours = marker.is_file() and marker.read_bytes() == _IGNORE_ALL.encode()
    if out.exists() and not ours and (not out.is_dir() or any(out.iterdir())):
        raise ReleaseError(f"{out} holds something other than a rehearsal. Name a new or empty folder with --out.")


@contextmanager
def _cleared(out: Path, console: Console) -> Iterator[None]:
    """Have `out` to ourselves, without what the last rehearsal wrote. What the user added or edited there stays."""
    out.mkdir(parents=True, exist_ok=True)
    if not (out / ".gitignore").exists():
        (out / ".gitignore").write_bytes(_IGNORE_ALL.encode())
    with state.lock(out / ".rlrelease.lock", lambda: console.progress(f"Waiting for another rehearsal in {out}.")):
        for log in out.glob("logs/[0-9]*-*.log"):
            log.unlink()
        (out / "report.json").unlink(missing_ok=True)
        if not notes_file.is_edited(out / "notes.md"):
            (out / "notes.md").unlink(missing_ok=True)
        yield
