"""Building sdists from a clean export of a commit, and wheels from those sdists. One commit gives one set of bytes."""

import os
import shlex
import shutil
import tarfile
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import Refusal, ReleaseError
from ..git import objects
from ..git.export import export, is_lfs_pointer
from ..project import Project
from . import archives, distributions, environments
from .distributions import Distribution
from .environments import CommandFailed, Environment
from .options import BuildSettings, Progress, silent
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
    if out.exists() and not out.is_dir():
        raise ReleaseError(f"{out} is a file. Name a folder with --out.")
    return Build(commit, out.absolute(), tuple(package.folder for package in packages))


def build(
    project: Project, revision: str, out: Path, *, version: Version | None = None, progress: Progress = silent
) -> Build:
    """Build every package into `out`, which is not touched unless all of them build.

    `version` is the release that the commit is about to be tagged as. Backends that read tags see that tag, and
    every file must have that version.
    """
    plan = plan_build(project, revision, out)
    packages = packages_of(project, plan.commit)
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True))
        workshop = _Workshop(project, plan.commit, packages, Path(scratch).resolve(), stack)
        export(project.repo, plan.commit, workshop.source, project.release_tag(version) if version else None)
        for package in packages:
            progress(f"Building {package.name or package.folder}")
            workshop.build(package)
        for file in workshop.files:
            if version is not None and Version(Version(file.version).public) != Version(version.public):
                raise Refusal(
                    f"The build made {file.path.name}, but the release is {version}. "
                    "Add the place that states its version to the version sites (`init` finds them)."
                )
        return Build(plan.commit, plan.out, plan.packages, _deliver(workshop.files, plan.commit, plan.out))


class _Workshop:
    """One build's scratch folder and environments. Packages with the same build requirements share one."""

    def __init__(self, project: Project, commit: str, packages: list[Package], scratch: Path, stack: ExitStack) -> None:
        self.source = scratch / "source"
        self.files: list[Distribution] = []
        self._options = project.settings.table("build", BuildSettings)
        self._python = self._options.interpreter(project.repo.root)
        self._moment = max(objects.read_commit(project.repo, commit).committed_at, archives.EARLIEST)
        self._ours = {package.name for package in packages if package.name}
        self._scratch, self._stack = scratch, stack
        self._environments: dict[frozenset[str], Environment] = {}

    def build(self, package: Package) -> None:
        label = package.name or f"the package in {package.folder}"
        sdist = self._make("sdist", self.source / package.folder, label)
        self._make("wheel", self._unpack(sdist), f"{label} (from its sdist)")

    def _make(self, kind: Literal["sdist", "wheel"], source: Path, label: str) -> Path:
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
        self.files.append(Distribution.at(target))
        return target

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
        if names & self._ours and (built := [file.path for file in self.files if file.is_wheel]):
            environment.install_wheels(built)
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


def _deliver(files: Sequence[Distribution], commit: str, out: Path) -> tuple[Distribution, ...]:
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
    for name in names:
        partial = out / f".{name}.partial"
        shutil.copyfile(files[0].path.with_name(name), partial)
        partial.replace(out / name)
    delivered = tuple(Distribution(out / file.path.name, file.name, file.version, file.sha256) for file in files)
    distributions.write_record(out, commit, delivered)
    return delivered
