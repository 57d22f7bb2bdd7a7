"""Deciding whether built files are fit to publish: they are whole, their versions agree, and the wheels import."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import ReleaseError
from ..history.releases import releases
from ..project import Project
from . import checks, distributions, environments, interpreters
from .checks import Problem
from .commands import CommandFailed
from .distributions import Distribution, Selection
from .environments import Environment
from .interpreters import Interpreter
from .options import BuildSettings, Progress, silent
from .packages import packages_of

IMPORT_SECONDS = 300
_MODULE_FILE = re.compile(r"(\w+)\.(py|([\w-]+\.)?(so|pyd))")


@dataclass
class Verification:
    passed: bool
    files: tuple[Distribution, ...]
    left_out: tuple[str, ...]
    problems: list[Problem]
    warnings: list[Problem]
    imported: dict[str, list[str]] = field(default_factory=dict)
    """By wheel, the modules that were imported from it."""
    installed: list[str] = field(default_factory=list)
    """The third-party requirements that the shared dependencies did not meet."""
    not_imported: list[str] = field(default_factory=list)
    """The wheels for another Python or platform."""


def verify(
    project: Project,
    folder: Path,
    *,
    version: Version | None = None,
    stated: Version | None = None,
    also: Collection[Version] = (),
    progress: Progress = silent,
) -> Verification:
    """Check the files of `version`. Without one, they must match HEAD's tag and the project's `stated` version.

    `also` has the versions that the project states for its other groups of packages.
    """
    selection = distributions.select(folder, version)
    must_agree = version is None and not selection.nightly
    disagreements = list(_disagreements(project, selection, stated, also)) if must_agree else []
    return verify_files(project, selection, progress, known=disagreements)


def verify_files(
    project: Project,
    selection: Selection,
    progress: Progress = silent,
    *,
    unreleased: Collection[str] = (),
    known: Sequence[Problem] = (),
) -> Verification:
    """Check these files. Their wheels are only tried if there is no problem so far, such as a `known` one."""
    problems = [problem for file in selection.files for problem in checks.problems(file)]
    problems += known
    report = Verification(False, selection.files, selection.left_out, problems, list(_doubts(project, selection)))
    if not problems:
        _try_wheels(project, report, unreleased, progress)
    report.passed = not report.problems
    return report


@contextmanager
def overlay_for(
    project: Project, files: Sequence[Distribution], unreleased: Collection[str] = ()
) -> Iterator[Environment]:
    """An overlay on the project's shared dependencies, to install `files` into.

    The project's own packages can only come from `files`, except the `unreleased` ones, which are not in this release.
    """
    names = set()
    # HEAD names the packages that `files` lack. It need not be the commit that was built, nor be buildable.
    with suppress(ReleaseError):
        names = {package.name for package in packages_of(project, project.repo.resolve("HEAD")) if package.name}
    names = names.difference(unreleased) | {file.name for file in files}
    python = project.settings.table("build", BuildSettings).interpreter(project.repo.root)
    with environments.overlay(python, names) as environment:
        yield environment


def installable(project: Project, files: Sequence[Distribution]) -> list[Distribution]:
    """The wheel of each package that pip would choose on this machine. A package may have none."""
    return [wheels[0] for wheels in _usable(project, files).values()]


def import_wheel(project: Project, environment: Environment, wheel: Distribution) -> list[str]:
    """Import an installed wheel's modules and return their names. `CommandFailed` unless all came from the wheel."""
    chosen = project.settings.table("build", BuildSettings).imports
    own = _top_modules(wheel.path)
    modules = next((list(names) for name, names in chosen.items() if canonicalize_name(name) == wheel.name), own)
    if modules:
        for name, file in environment.load(modules, IMPORT_SECONDS).items():
            is_ours = any(f"{name}.".startswith(f"{top}.") for top in (*own, *modules))
            # A package may offer another's module under its own name, as `os.path` does. The file's path tells.
            if (
                is_ours
                and name.partition(".")[0] in (*file.parts, file.stem)
                and environment.folder not in file.parents
            ):
                raise CommandFailed(f"{name} was imported from {file}, not from the wheel. Add it to the wheel.")
    return modules


def _disagreements(
    project: Project, selection: Selection, stated: Version | None, also: Collection[Version]
) -> Iterator[Problem]:
    head = project.repo.find("HEAD")
    tags = {release.version: release.tag for release in releases(project) if release.commit == head}
    files = [file for file in selection.files if file.public_version not in also]
    versions = sorted({file.public_version for file in files})
    if len(versions) > 1 and stated is None and not tags:
        yield Problem(None, f"The files have different versions ({', '.join(map(str, versions))}). Run `bump`.")
    for file in files:
        if stated is not None and file.public_version != Version(stated.public):
            listed = " and ".join(map(str, [stated, *also]))
            yield Problem(file.path.name, f"The project's files state {listed}. Build again, or pass --version.")
        elif tags and file.public_version not in tags:
            yield Problem(file.path.name, f"HEAD is tagged {', '.join(tags.values())}. Build again, or pass --version.")


def _doubts(project: Project, selection: Selection) -> Iterator[Problem]:
    versions = {Version(file.version) for file in selection.files}
    for release in releases(project):
        if selection.commit not in (None, release.commit) and release.version in versions:
            yield Problem(None, f"These files were built from {selection.commit:.12}, which is not {release.tag}.")
    for name in sorted({file.name for file in selection.files} - {f.name for f in selection.files if f.is_wheel}):
        yield Problem(None, f"{name} has no wheel here, so it was not imported.")


def _try_wheels(project: Project, report: Verification, unreleased: Collection[str], progress: Progress) -> None:
    usable = _usable(project, report.files)
    for wheel in report.files:
        if wheel.is_wheel and wheel not in usable.get(wheel.name, []):
            report.not_imported.append(wheel.path.name)
            report.warnings.append(Problem(wheel.path.name, "It is for another Python or platform: not imported."))
    # Two wheels of one package cannot be installed together, so each gets a round.
    for turn in range(max(map(len, usable.values()), default=0)):
        wheels = [choices[min(turn, len(choices) - 1)] for choices in usable.values()]
        with overlay_for(project, report.files, unreleased) as environment:
            try:
                environment.install_wheels(wheel.path for wheel in wheels)
            except CommandFailed as error:
                report.problems.append(Problem(None, str(error)))
                return
            for wheel in (choices[turn] for choices in usable.values() if turn < len(choices)):
                progress(f"Trying {wheel.path.name}")
                try:
                    if _is_empty(wheel):
                        raise CommandFailed("It holds nothing but metadata. Check which files the backend includes.")
                    report.installed += environment.complete([wheel.name])
                    report.imported[wheel.path.name] = import_wheel(project, environment, wheel)
                except CommandFailed as error:
                    report.problems.append(Problem(wheel.path.name, str(error)))


def _usable(project: Project, files: Sequence[Distribution]) -> dict[str, list[Distribution]]:
    """By package, the wheels that the shared interpreter can install, best first."""
    interpreter = interpreters.describe(project.settings.table("build", BuildSettings).interpreter(project.repo.root))
    ranks = {tag: rank for rank, tag in enumerate(interpreter.tags)}
    usable: dict[str, list[Distribution]] = {}
    for file in files:
        if file.is_wheel and _fits(file, interpreter):
            usable.setdefault(file.name, []).append(file)
    for wheels in usable.values():
        wheels.sort(key=lambda wheel: min(ranks.get(str(tag), len(ranks)) for tag in wheel.tags))
    return usable


def _fits(wheel: Distribution, interpreter: Interpreter) -> bool:
    pythons = SpecifierSet(checks.metadata(wheel).get("requires_python", ""))
    tags = {str(tag) for tag in wheel.tags}
    python = interpreter.markers["python_full_version"].removesuffix("+")
    return not tags.isdisjoint(interpreter.tags) and pythons.contains(python, prereleases=True)


def _is_empty(wheel: Distribution) -> bool:
    """A wheel may exist only to require others. One that does not even do that was built wrong."""
    with zipfile.ZipFile(wheel.path) as archive:
        only_metadata = all(name.partition("/")[0].endswith(".dist-info") for name in archive.namelist())
    return only_metadata and not checks.requirements(wheel)


def _top_modules(wheel: Path) -> list[str]:
    """The outermost packages and modules. A folder without `__init__.py` is a namespace, so its contents count."""
    with zipfile.ZipFile(wheel) as archive:
        paths = [PurePosixPath(re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name)) for name in archive.namelist()]
    modules = set()
    for path in paths:
        if (match := _MODULE_FILE.fullmatch(path.name)) and all(part.isidentifier() for part in path.parent.parts):
            is_library = path.name.startswith("lib") and path.suffixes == [".so"]
            if match[1] != "__main__" and not is_library:
                modules.add(path.parent.parts if match[1] == "__init__" else (*path.parent.parts, match[1]))
    outermost = [parts for parts in modules if parts and not any(parts[:n] in modules for n in range(1, len(parts)))]
    return sorted(".".join(parts) for parts in outermost)
