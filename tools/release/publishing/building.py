"""Building sdists from a clean export of a commit, and wheels from those sdists. One commit gives one set of bytes."""

import os
import shlex
import tarfile
import tempfile
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import Refusal, ReleaseError
from ..git import objects
from ..git.export import export, is_lfs_pointer
from ..project import Project
from . import archives, combining, distributions, environments
from .commands import CommandFailed
from .distributions import Distribution
from .environments import Environment
from .options import BuildSettings, Progress, PublishSettings, silent
from .packages import Package, packages_of


@dataclass(frozen=True)
class Build:
    commit: str
    out: Path
    packages: tuple[str, ...]
    files: tuple[Distribution, ...] = ()


def plan_build(project: Project, revision: str, out: Path) -> Build:
    commit = project.repo.resolve(revision)
    if not (packages := packages_of(project, commit)):
        raise ReleaseError(
            f"Found no Python package in commit {commit[:12]}. Commit one, or name its folder in `packages` "
            f"under [build] in {project.settings.source}."
        )
    _require_known_packages(project, packages, commit)
    if out.exists() and not out.is_dir():
        raise ReleaseError(f"{out} is a file. Name a folder with --out.")
    return Build(commit, out.absolute(), tuple(package.folder for package in packages))


def build(
    project: Project,
    revision: str,
    out: Path,
    *,
    version: Version | None = None,
    also: Collection[Version] = (),
    packages: Sequence[Package] | None = None,
    progress: Progress = silent,
) -> Build:
    """Build `packages`, by default every one, into `out`, which is not touched unless all of them build.

    `version` is the release that the commit is about to be tagged as. Backends that read tags see that tag, and
    every file must have that version or one in `also`.
    """
    plan = plan_build(project, revision, out)
    if packages is None:
        packages = packages_of(project, plan.commit)
    tag = project.release_tag(version) if version else None
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True))
        # A backend's warnings are raised again in this process. Like the rest of its output, they are not shown.
        stack.enter_context(warnings.catch_warnings(action="ignore", category=UserWarning))
        workshop = _Workshop(project, plan.commit, tag, packages, Path(scratch).resolve(), stack)
        for package in packages:
            workshop.build(package, progress)
        if version is not None:
            _require_versions(workshop.files, list(dict.fromkeys([version, *also])))
        folders = tuple(package.folder for package in packages)
        return Build(plan.commit, plan.out, folders, deliver(workshop.files, plan.commit, plan.out))


def _require_known_packages(project: Project, packages: Sequence[Package], commit: str) -> None:
    """A misspelt name would leave its package without its command. The checkout's settings describe HEAD."""
    commands = project.settings.table("build", BuildSettings).wheel_command
    names = {package.name for package in packages}
    if not isinstance(commands, dict) or None in names or commit != project.repo.find("HEAD"):
        return
    for name in commands:
        if canonicalize_name(name) not in names:
            raise ReleaseError(
                f"wheel-command names {name}, which is not one of the packages. Correct it under [build]."
            )


def _require_versions(files: Sequence[Distribution], versions: Sequence[Version]) -> None:
    for file in files:
        if file.public_version not in {Version(version.public) for version in versions}:
            raise Refusal(
                f"The build made {file.path.name}, but the release is {' and '.join(map(str, versions))}. "
                "Add the place that states its version to the version sites (`init` finds them)."
            )


class _Workshop:
    """One build's scratch folder and environments. Packages with the same build requirements share one."""

    def __init__(
        self,
        project: Project,
        commit: str,
        tag: str | None,
        packages: Sequence[Package],
        scratch: Path,
        stack: ExitStack,
    ) -> None:
        self._export = partial(export, project.repo, commit, tag=tag)
        self._source = scratch / "source"
        self._pypi_rules = project.settings.table("publish", PublishSettings).pypi_rules
        self.files: list[Distribution] = []
        self._native: list[Path] = []
        self._options = project.settings.table("build", BuildSettings)
        self._python = self._options.interpreter(project.repo.root)
        self._moment = max(objects.read_commit(project.repo, commit).committed_at, archives.EARLIEST)
        self._ours = {package.name for package in packages if package.name}
        self._scratch, self._stack = scratch, stack
        self._environments: dict[frozenset[str], Environment] = {}
        self._export(self._source)

    def build(self, package: Package, progress: Progress) -> None:
        progress(f"Building {package.name or package.folder}")
        label = package.name or f"the package in {package.folder}"
        sdist = self._make("sdist", self._source / package.folder, label)
        wheel = self._make("wheel", self._unpack(sdist.path), f"{label} (from its sdist)")
        self._native.append(wheel.path)
        files = [sdist, wheel]
        if command := self._options.wheel_command_for(wheel.name):
            progress(f"Running the wheel-command for {wheel.name}")
            made = self._run_wheel_command(command, package, sdist, wheel)
            files = [file for file in files if not combining.substitute(file, made, pypi_rules=self._pypi_rules)]
            files += made
        self.files += files

    def _run_wheel_command(
        self, command: str, package: Package, sdist: Distribution, wheel: Distribution
    ) -> list[Distribution]:
        """Run it in an export of its own, on copies of our files, and return the wheels that it made."""
        what = f"The wheel-command for {wheel.name}"
        place = self._scratch / "command" / wheel.name
        (place / "out").mkdir(parents=True)
        self._export(place / "source")
        variables = {
            "RLRELEASE_OUT": str(place / "out"),
            "RLRELEASE_SDIST": str(distributions.copy(sdist, place / "built").path),
            "RLRELEASE_WHEEL": str(distributions.copy(wheel, place / "built").path),
            "SOURCE_DATE_EPOCH": str(self._moment),
        }
        with environments.overlay(self._python, self._ours) as environment:
            try:
                environment.run(["sh", "-ec", command], what=what, cwd=place / "source" / package.folder, env=variables)
            except CommandFailed as error:
                raise ReleaseError(f"{error}\nCorrect it under [build], and build again.") from error
        made = [file for file in distributions.in_folder(place / "out") if file.is_wheel]
        if not made:
            raise ReleaseError(f'{what} made no wheel. Have it write its wheels to "$RLRELEASE_OUT".')
        for file in made:
            if (file.name, file.public_version) != (wheel.name, wheel.public_version):
                raise ReleaseError(
                    f"{what} made {file.path.name}, which is not of {wheel.name} {wheel.version}. "
                    'Have it build "$RLRELEASE_SDIST".'
                )
        return made

    def _make(self, kind: Literal["sdist", "wheel"], source: Path, label: str) -> Distribution:
        import build as frontend

        what = f"Building the {kind} of {label}"
        try:
            environment = self._environment(frozenset(frontend.ProjectBuilder(source).build_system_requires))

            def run(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
                environment.run(cmd, what=what, cwd=cwd, env={**self._steady(environment), **(extra_environ or {})})

            builder = frontend.ProjectBuilder(source, str(environment.python), run)
            self._install(environment, builder.get_requires_for_build(kind))
            raw = Path(builder.build(kind, self._scratch / "raw"))
        except frontend.BuildBackendException as error:
            cause = error.exception if isinstance(error.exception, CommandFailed) else f"{what} failed: {error}"
            raise ReleaseError(f"{cause}\nOnly committed files are built. Commit a fix, and build again.") from error
        except (frontend.BuildException, InvalidRequirement) as error:
            raise ReleaseError(f"{what} failed: {error}. Commit a fix, and build again.") from error
        if (target := self._scratch / raw.name).exists():
            raise ReleaseError(f"Two packages both build {raw.name}. Keep one in `packages` under [build].")
        (archives.normalise_sdist if kind == "sdist" else archives.normalise_wheel)(raw, target, self._moment)
        return Distribution.at(target)

    def _environment(self, requires: frozenset[str]) -> Environment:
        if requires not in self._environments:
            create = environments.empty if self._options.isolated else environments.overlay
            self._environments[requires] = self._stack.enter_context(create(self._python, self._ours))
            self._install(self._environments[requires], requires)
        return self._environments[requires]

    def _install(self, environment: Environment, requires: Collection[str]) -> None:
        if not requires:
            return
        requirements = [Requirement(line) for line in sorted(requires)]
        names = {canonicalize_name(requirement.name) for requirement in requirements}
        if names & self._ours and self._native:
            environment.install_wheels(self._native)
        environment.provide(requirements)

    def _steady(self, environment: Environment) -> dict[str, str]:
        """Variables that keep the time, the folder and chance out of what a backend writes."""
        moved = {self._scratch: "/build", environment.folder: "/env"}
        maps = shlex.join(f"-ffile-prefix-map={folder}={name}" for folder, name in moved.items())
        return {
            "SOURCE_DATE_EPOCH": str(self._moment),
            "TZ": "UTC",
            "PYTHONHASHSEED": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
            "CPPFLAGS": f"{os.environ.get('CPPFLAGS', '')} {maps}".strip(),
            "GIT_CEILING_DIRECTORIES": str(self._scratch),
        }

    def _unpack(self, sdist: Path) -> Path:
        folder = self._scratch / "unpacked" / sdist.name
        try:
            with tarfile.open(sdist) as archive:
                # Python 3.11 has extraction filters only from 3.11.4.
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(folder)
        except tarfile.TarError as error:
            raise ReleaseError(f"{sdist.name} cannot be unpacked: {error}. Commit a fix, and build again.") from error
        for file in folder.rglob("*"):
            if file.is_file() and file.stat().st_size < 1024 and is_lfs_pointer(file.read_bytes()):
                raise ReleaseError(
                    f"{file.relative_to(folder)} is in Git LFS, and this clone lacks its content. "
                    "Run `git lfs fetch` for that commit, and build again."
                )
        return next(folder.iterdir())


def deliver(
    files: Sequence[Distribution], commit: str, out: Path, *, nightly: bool = False
) -> tuple[Distribution, ...]:
    """Copy a build's files to `out`, and record them there."""
    out.mkdir(parents=True, exist_ok=True)
    names, versions = {file.path.name for file in files}, {file.version for file in files}
    earlier = distributions.read_record(out)
    # An earlier build of this version may have made a package that is now gone, and it would be published too.
    for name, sha256 in earlier.files.items() if earlier else ():
        stale = out / name
        if (
            name not in names
            and distributions.is_unchanged(stale, sha256)
            and Distribution.at(stale).version in versions
        ):
            stale.unlink()
    delivered = tuple(distributions.copy(file, out) for file in files)
    distributions.write_record(out, commit, delivered, nightly=nightly)
    return delivered
