"""The sdists and wheels of a release: built once, joined with those from elsewhere, and verified before any upload.

What ship builds is kept in a cache, since a compiler may not give the same bytes again after some were uploaded. The
dist folder holds what will be uploaded: copies from that cache and from `--wheels`, and the user's own files. Its
record lists the copies, and they are all that ship ever deletes or replaces there.
"""

import json
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
from packaging.version import Version

from ...errors import Refusal, ReleaseError
from ...git import objects, state
from ...publishing import building, combining, distributions, uploading, verifying
from ...publishing.distributions import Distribution, Selection
from ...publishing.options import Progress, PublishSettings
from ...publishing.packages import Package, packages_of
from ...publishing.sources import Sources
from ...publishing.targets import Target
from ...text import plural
from ...versioning import bump
from .plan import Plan
from .report import Status

_AFTER_A_FIX = "Ship again with the fix as one more --pick."


class Arrival(msgspec.Struct, frozen=True):
    commit: str
    """What the release was when the file came."""
    modified: int
    """The file's time in nanoseconds."""


class Built(state.Record, frozen=True):
    """What one run of ship leaves for the next. Files are known by their SHA-256."""

    recipe: str = ""
    """The commit and the settings that the cache was built from."""
    verified: bool = False
    """Whether the files in `checked` passed."""
    checked: dict[str, str] = msgspec.field(default_factory=dict)
    not_imported: tuple[str, ...] = ()
    commit: str | None = None
    wheels: tuple[str, ...] = ()
    """The folders that `--wheels` last named."""
    removed: frozenset[str] = frozenset()
    """The copies that the user took out of the dist folder."""
    seen: dict[str, Arrival] = msgspec.field(default_factory=dict)
    """The files that came from elsewhere."""


class Artifacts:
    """The files of one run of `plan`, in `folder`. Nothing is built or written until `files` is read."""

    def __init__(self, plan: Plan, folder: Path, progress: Progress) -> None:
        self.folder = folder
        self._plan, self._project, self._progress = plan, plan.project, progress
        self._repo = plan.project.repo
        self._stamp = self._repo.state_dir / "ship" / str(plan.version) / "built.json"
        self._cache = self._stamp.with_name("cache")
        self._origins: dict[str, Path] = {}
        if plan.wheels and not plan.packages:
            raise ReleaseError("This release has no Python package to take wheels for. Leave out --wheels.")
        for given in plan.wheels:
            combining.collect(given)

    @cached_property
    def files(self) -> tuple[Distribution, ...]:
        """What the release uploads, in `folder`. It may hold several wheels of a package, some for other platforms."""
        if not self._plan.packages:
            return ()
        self._adopt_earlier_build()
        copies, added = self._read_folder()
        folders = [folder.resolve() for folder in self._plan.wheels] or list(map(Path, self._state.wheels))
        given = self._given(folders)
        theirs = combining.distinct([*added, *given])
        self._require_this_commit(theirs)
        ours = self._ours(given)
        self._require_this_release(theirs, ours)
        self._remember(wheels=tuple(map(str, folders)))
        chosen = self._choose(ours, theirs, added)
        self._origins = {file.path.name: file.path for file in theirs if file in chosen}
        return self._place(chosen, copies)

    @cached_property
    def unreleased(self) -> frozenset[str]:
        """The commit's packages that this release leaves out. A requirement on one is met like any other."""
        left_out = set(packages_of(self._project, self._plan.commit)) - set(self._plan.packages)
        return frozenset(package.name for package in left_out if package.name)

    def build(self) -> tuple[Status, str]:
        """The outcome of the `build` step."""
        detail = f"{plural(len(self.files), 'file')} in {self.folder}"
        if self._origins:
            detail += f", {len(self._origins)} of them built elsewhere"
        return "done", detail

    def verify(self) -> tuple[Status, str]:
        """The outcome of the `verify` step. `Refusal` if a file is not fit to publish."""
        hashes = {file.path.name: file.sha256 for file in self.files}
        if self._state.verified and self._state.checked == hashes:
            return "present", self._with_gaps("these very files have passed")
        found = verifying.verify_files(self._project, self._selection, self._progress, unreleased=self.unreleased)
        for warning in found.warnings:
            self._progress(f"warning: {warning}")
        self._remember(verified=found.passed, checked=hashes, not_imported=tuple(found.not_imported))
        if found.passed:
            return "done", self._with_gaps(f"installed and imported {plural(len(found.imported), 'wheel')}")
        blamed = {problem.file or "" for problem in found.problems}
        advice = [f"Replace or remove {self._origins[name]}." for name in sorted(blamed & self._origins.keys())]
        if blamed - self._origins.keys():
            # The fault may lie with this machine, so the next run builds anew.
            self._remember(recipe="")
            advice.append(_AFTER_A_FIX)
        raise Refusal("\n".join([*map(str, found.problems), *advice]))

    def publication(self, index: Target) -> uploading.Publication:
        """What `index` lacks of the verified files. `Refusal` if it would not take one of them."""
        now = {file.path.name: file.sha256 for file in distributions.in_folder(self.folder) if self._is_current(file)}
        if not self._state.verified or now != self._state.checked:
            raise Refusal(f"The files in {self.folder} have changed since they were verified. Ship again.")
        repair = (
            f"Run `auditwheel repair` on it with `--wheel-dir {shlex.quote(str(self.folder))}`, and ship again. "
            "Or pass portable wheels with --wheels, or set `wheel-command` under [build]."
        )
        return uploading.plan_upload(index, self._selection, repair=repair)

    @property
    def _selection(self) -> Selection:
        return Selection(self.files, (), self._plan.commit)

    @cached_property
    def _state(self) -> Built:
        return state.load(self._stamp, Built) or Built()

    def _remember(self, **changes: object) -> None:
        self._state = msgspec.structs.replace(self._state, **changes)
        state.save(self._stamp, self._state)

    def _with_gaps(self, detail: str) -> str:
        if not self._state.not_imported:
            return detail
        return f"{detail}; checked, but cannot be imported here: {', '.join(self._state.not_imported)}"

    def _is_current(self, file: Distribution) -> bool:
        return file.public_version in {Version(version.public) for version in self._plan.versions}

    def _adopt_earlier_build(self) -> None:
        """Earlier versions of rlrelease had no cache, and built straight into the dist folder."""
        record = distributions.read_record(self.folder)
        if record is None or self._state.commit or not self._state.recipe:
            return
        if built := distributions.recorded(self.folder):
            building.deliver(built, record.commit, self._cache)
        self._remember(commit=record.commit)

    def _read_folder(self) -> tuple[list[Distribution], list[Distribution]]:
        """The copies that ship put in the dist folder, and the user's files. Notes what the user took out."""
        present = distributions.in_folder(self.folder)
        record = distributions.read_record(self.folder)
        placed = record.files if record else {}
        if not present:
            self._remember(removed=frozenset(), wheels=())
        elif self._state.commit:
            gone = {sha256 for name, sha256 in placed.items() if not (self.folder / name).exists()}
            self._remember(removed=self._state.removed | gone)
        copies, added = [], []
        for file in present:
            if placed.get(file.path.name) == file.sha256:
                copies.append(file)
            elif self._is_current(file):
                added.append(file)
            else:
                self._progress(f"warning: {file.path} is of another version, so it is left out.")
        return copies, added

    def _given(self, folders: Sequence[Path]) -> list[Distribution]:
        """The files in the folders that `--wheels` names, or named in the run before."""
        try:
            files = [file for folder in folders for file in combining.collect(folder)]
        except ReleaseError as error:
            raise ReleaseError(f"{error} To ship without those wheels, delete {self.folder}.") from error
        return [file for file in files if file.path.parent not in (self.folder.resolve(), self._cache.resolve())]

    def _ours(self, given: Sequence[Distribution]) -> list[Distribution]:
        """Build what is not in the cache."""
        plan = self._plan
        packages = [package for package in plan.packages if not self._is_complete(package, given)]
        if not packages:
            return []
        inputs = [plan.commit, self._project.settings.tables.get("build")]
        if packages != packages_of(self._project, plan.commit):
            inputs.append([package.folder for package in packages])
        recipe = json.dumps(inputs)
        if self._state.recipe == recipe and (cached := distributions.recorded(self._cache)):
            return cached
        self._remember(recipe="")
        built = building.build(
            self._project,
            plan.commit,
            self._cache,
            version=plan.version,
            also=plan.versions,
            packages=packages,
            progress=self._progress,
        )
        self._remember(recipe=recipe)
        return list(built.files)

    def _is_complete(self, package: Package, given: Sequence[Distribution]) -> bool:
        """Whether both its sdist and a wheel were given, so that this machine need not be able to build it."""
        kinds = {file.is_wheel for file in given if file.name == package.name}
        builds_another = any(package.name in other.build_requires for other in self._plan.packages)
        return len(kinds) == 2 and not builds_another

    def _require_this_release(self, theirs: Sequence[Distribution], ours: Sequence[Distribution]) -> None:
        versions = {file.name: file.public_version for file in ours}
        names = {*versions, *(package.name for package in self._plan.packages)}
        problems = []
        for file in theirs:
            expected = versions.setdefault(file.name, file.public_version)
            if file.name not in names:
                problems.append(f"{file.path} is of {file.name}, which this release does not hold.")
            elif file.public_version != expected or not self._is_current(file):
                problems.append(f"{file.path} is of version {file.version}, which is not its version in this release.")
        if problems:
            raise Refusal("\n".join([*problems, "Move such files away, and ship again."]))

    def _require_this_commit(self, theirs: Sequence[Distribution]) -> None:
        """Refuse the files from elsewhere that were not built from the release commit, as far as that can be told."""
        files = [file for file in theirs if self._is_current(file)]
        seen = {**self._state.seen, **{file.sha256: self._arrival(file) for file in files}}
        self._remember(commit=self._plan.commit, seen=seen)
        if problems := list(self._signs_of_another_commit(files)):
            advice = f"Build such files again from {self._plan.commit:.12}, or move them away. Then ship again."
            raise Refusal("\n".join([*problems, advice]))

    def _arrival(self, file: Distribution) -> Arrival:
        modified = file.path.stat().st_mtime_ns
        earlier = self._state.seen.get(file.sha256)
        if earlier and modified <= earlier.modified:
            return earlier
        if superseded := self._superseded(modified):
            return Arrival(superseded, modified)
        if earlier and self._differs(earlier.commit):
            self._progress(f"warning: {file.path} was written anew, with the bytes that it had for an earlier commit.")
        return Arrival(self._plan.commit, modified)

    def _superseded(self, modified: int) -> str | None:
        """The release's commit before this one, if there was one and a file of this time is older than this one."""
        plan = self._plan
        made_in_this_run = plan.commit != plan.cut.tip
        if not made_in_this_run and modified >= objects.read_commit(self._repo, plan.commit).committed_at * 10**9:
            return None
        if self._state.commit:
            return self._state.commit
        # A run that stopped after the bump has left no record.
        has_new_picks = plan.picks is not None and plan.picks.tip != plan.cut.tip
        if has_new_picks and plan.cut.exists and bump.version_at(self._project, plan.cut.tip) == str(plan.version):
            return plan.cut.tip
        return None

    def _signs_of_another_commit(self, files: Sequence[Distribution]) -> Iterator[str]:
        sources = Sources(self._repo, self._plan.commit)
        for file in files:
            differences = sources.compare(file)
            record = distributions.read_record(file.path.parent)
            came_with = self._state.seen[file.sha256].commit
            if differences.outdated:
                yield f"{file.path} holds {differences.outdated[0]} as another commit has it."
            elif record and record.files.get(file.path.name) == file.sha256 and self._differs(record.commit):
                yield f"{file.path} was built from {record.commit:.12}."
            elif self._differs(came_with):
                yield f"{file.path} dates from when the release was {came_with:.12}. If it is still right, `touch` it."
            elif differences.patched:
                self._progress(f"warning: {file.path} differs from the commit in {', '.join(differences.patched[:5])}.")

    def _differs(self, commit: str) -> bool:
        """Whether this clone has that commit, with other files than the release's."""
        if commit == self._plan.commit or not self._repo.find(commit):
            return False
        return objects.read_commit(self._repo, commit).tree != objects.read_commit(self._repo, self._plan.commit).tree

    def _choose(
        self, ours: Sequence[Distribution], theirs: Sequence[Distribution], added: Sequence[Distribution]
    ) -> list[Distribution]:
        pypi_rules = self._project.settings.table("publish", PublishSettings).pypi_rules
        # A file of ours that was moved to a folder of wheels is wanted after all.
        withdrawn = self._state.removed - {file.sha256 for file in (*ours, *added)}
        removed = [file for file in theirs if file.sha256 in withdrawn]
        others = [file for file in theirs if file not in removed]
        kept = []
        for file in ours:
            if rival := combining.substitute(file, others, pypi_rules=pypi_rules):
                self._progress(f"Taking {rival.path} in place of the {file.path.name} that was built here")
            elif file.sha256 in self._state.removed:
                removed.append(file)
            else:
                kept.append(file)
        for file in removed:
            self._progress(f"warning: {file.path.name} was removed from {self.folder}, so it is left out.")
        if not kept and not others:
            raise Refusal(f"Every file was removed from {self.folder}. Delete that folder to get them back.")
        return [*kept, *others]

    def _place(self, chosen: Sequence[Distribution], copies: Sequence[Distribution]) -> tuple[Distribution, ...]:
        """Make the dist folder hold the chosen files."""
        wanted = [file for file in chosen if file.path.parent != self.folder]
        contents = {(file.path.name, file.sha256) for file in wanted}
        for copy in copies:
            if (copy.path.name, copy.sha256) not in contents:
                copy.path.unlink()
        placed = [distributions.copy(file, self.folder) for file in wanted]
        distributions.write_record(self.folder, self._plan.commit, placed)
        added = [file for file in chosen if file not in wanted]
        return tuple(sorted([*placed, *added], key=lambda file: file.path.name))
