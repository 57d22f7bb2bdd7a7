"""Publishing a folder. An upload cannot be taken back, so every file is checked before the first one goes."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import Refusal, ReleaseError
from . import checks, distributions
from .checks import Problem
from .distributions import Distribution, Selection
from .options import Progress, silent
from .packages import dependencies_first
from .targets import Target

if TYPE_CHECKING:
    from .index import Index


@dataclass(frozen=True)
class Upload(Distribution):
    status: Literal["new", "present", "uploaded"]


@dataclass(frozen=True)
class Publication:
    url: str
    uploads: tuple[Upload, ...]
    left_out: tuple[str, ...]


def check_access(target: Target, names: Sequence[str] = ()) -> None:
    """Fail now if there are no credentials for `target`, or its pages of these packages cannot be read."""
    with closing(_connect(target)) as index:
        for name in names:
            index.files(canonicalize_name(name))
        index.log_in()


def plan_publish(target: Target, folder: Path, *, version: Version | None = None) -> Publication:
    """Plan the upload of a folder's files: those of `version`, or else of its last build."""
    return plan_upload(target, distributions.select(folder, version))


def plan_upload(target: Target, selection: Selection, *, repair: str = checks.REPAIR) -> Publication:
    """Which files are new to the index. A `Refusal` lists every file that it would refuse or holds otherwise."""
    problems = []
    for file in selection.files:
        problems += checks.problems(file, pypi_rules=target.pypi_rules, repair=repair)
    if not target.is_pypi and any(problem.message.startswith("PyPI refuses") for problem in problems):
        problems.append(Problem(None, "If this index takes such files, set `pypi-rules = false` under [publish]."))
    _refuse(problems)
    uploads = []
    with closing(_connect(target)) as index:
        pages = {name: index.files(name) for name in sorted({file.name for file in selection.files})}
        for file in _in_upload_order(selection.files):
            listed = pages[file.name].get(file.path.name)
            if listed and not index.is_same(listed, file):
                message = "The index has this name with other bytes. A file cannot be replaced: release a new version."
                problems.append(Problem(file.path.name, message))
            uploads.append(Upload(**vars(file), status="present" if listed else "new"))
    _refuse(problems)
    return Publication(target.url, tuple(uploads), selection.left_out)


def publish(target: Target, plan: Publication, *, progress: Progress = silent) -> Publication:
    """Upload the plan's new files. After a failure, a new plan holds only the rest."""
    done = []
    with closing(_connect(target)) as index:
        for upload in plan.uploads:
            if upload.status == "new":
                progress(f"Uploading {upload.path.name}")
                _upload(index, upload)
            done.append(upload if upload.status == "present" else replace(upload, status="uploaded"))
    return replace(plan, uploads=tuple(done))


def _upload(index: "Index", file: Distribution) -> None:
    if not distributions.is_unchanged(file.path, file.sha256):
        raise ReleaseError(f"{file.path.name} has changed since it was checked. Run the command again.")
    try:
        index.upload(file)
    except ReleaseError:
        # The index may have stored the file and lost its answer.
        with suppress(ReleaseError):
            if (listed := index.files(file.name).get(file.path.name)) and index.is_same(listed, file):
                return
        raise


def _in_upload_order(files: Sequence[Distribution]) -> list[Distribution]:
    """So that a user who installs halfway through finds a package's requirements, and its wheels before its sdist."""
    needs: dict[str, set[str]] = {file.name: set() for file in files}
    for file in files:
        needs[file.name] |= {canonicalize_name(wanted.name) for wanted in checks.requirements(file)} - {file.name}
    order = dependencies_first({name: sorted(wanted) for name, wanted in needs.items()})
    return sorted(files, key=lambda file: (order.index(file.name), not file.is_wheel))


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        raise Refusal("\n  ".join(["Nothing was uploaded.", *map(str, problems)]))


def _connect(target: Target) -> "Index":
    from .index import Index

    return Index(target)
