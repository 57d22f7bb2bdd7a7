"""Publishing a folder. An upload cannot be taken back, so every file is checked before the first one goes."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import Refusal, ReleaseError
from . import checks, distributions, signatures
from .checks import Problem
from .distributions import Distribution, Selection
from .options import Progress, silent
from .packages import dependencies_first
from .pypi_rules import REPAIR
from .targets import Target

if TYPE_CHECKING:
    from .index import Index, Listed

PYPI_LISTS_WITHIN = 120.0
"""Seconds to wait for an upload to be listed. PyPI's pages come through a cache."""
OTHERS_LIST_WITHIN = 7.0
_MIB = 1 << 20


@dataclass(frozen=True)
class Upload(Distribution):
    status: Literal["new", "present", "uploaded"]


@dataclass(frozen=True)
class Publication:
    url: str
    uploads: tuple[Upload, ...]
    left_out: tuple[str, ...]
    signatures: tuple[str, ...] = ()
    """The names of the signatures and attestations that go with the files."""
    unconfirmed: tuple[str, ...] = ()
    """The names of the files that the index took, but does not list."""
    warnings: tuple[str, ...] = ()


def check_access(target: Target, names: Sequence[str] = ()) -> None:
    """Fail now if there are no credentials for `target`, or its pages of these packages cannot be read."""
    with closing(_connect(target)) as index:
        for name in names:
            index.files(canonicalize_name(name))
        index.log_in()


def plan_publish(target: Target, folder: Path, *, version: Version | None = None) -> Publication:
    """Plan the upload of a folder's files: those of `version`, or else of its last build."""
    return plan_upload(target, distributions.select(folder, version))


def plan_upload(target: Target, selection: Selection, *, repair: str = REPAIR) -> Publication:
    """Which files are new to the index. A `Refusal` lists every file that it would refuse or holds otherwise."""
    problems = []
    for file in selection.files:
        problems += checks.problems(file, pypi_rules=target.pypi_rules, repair=repair)
    _refuse(target, problems)
    uploads = []
    with closing(_connect(target)) as index:
        pages = {name: index.files(name) for name in sorted({file.name for file in selection.files})}
        for file in _in_upload_order(selection.files):
            listed = pages[file.name].get(file.path.name)
            if listed and not index.is_same(listed, file):
                message = "The index has this name with other bytes. A file cannot be replaced: release a new version."
                problems.append(Problem(file.path.name, message))
            if not listed:
                problems += [*_too_large(target, file, pages[file.name]), *_wrong_attestations(file)]
            uploads.append(Upload(**vars(file), status="present" if listed else "new"))
    _refuse(target, problems)
    return _with_signatures(target, Publication(target.url, tuple(uploads), selection.left_out))


def publish(target: Target, plan: Publication, *, progress: Progress = silent) -> Publication:
    """Upload the plan's new files, and see that the index lists them. After a failure, a new plan holds the rest."""
    done = []
    with closing(_connect(target)) as index:
        if target.is_pypi and plan.signatures and not index.uses_trusted_publishing:
            reason = "PyPI takes attestations only with trusted publishing"
            left_out = (f"{name} is left out, since {reason}." for name in plan.signatures)
            plan = replace(plan, signatures=(), warnings=(*plan.warnings, *left_out))
        for upload in plan.uploads:
            if upload.status == "new":
                progress(f"Uploading {upload.path.name}")
                _upload(
                    index, upload, [path for path in signatures.beside(upload.path) if path.name in plan.signatures]
                )
                upload = replace(upload, status="uploaded")
            done.append(upload)
        unlisted, cause = _read_back(target, index, [each for each in done if each.status == "uploaded"], progress)
    plan = replace(plan, uploads=tuple(done), unconfirmed=tuple(file.path.name for file in unlisted))
    if not unlisted:
        return plan
    doubt = (
        f"The upload of {', '.join(plan.unconfirmed)} could not be confirmed. {cause} Check that {target.url} is the "
        "address for uploads, and run the command again. If files are listed elsewhere, set `index-url`."
    )
    return replace(plan, warnings=(*plan.warnings, doubt))


def _too_large(target: Target, file: Distribution, page: Mapping[str, "Listed"]) -> list[Problem]:
    """PyPI does not tell a project's limit. A larger file that it already holds shows that the limit was raised."""
    limit, size = target.max_file_mib * _MIB, file.path.stat().st_size
    if not target.pypi_rules or size <= limit or any((listed.size or 0) > limit for listed in page.values()):
        return []
    advice = "If PyPI has raised the project's limit, set `max-file-mib` under [publish]."
    return [Problem(file.path.name, f"PyPI refuses a file of over {target.max_file_mib} MiB. {advice}")]


def _wrong_attestations(file: Distribution) -> list[Problem]:
    attestations = filter(signatures.is_attestation, signatures.beside(file.path))
    faults = {path.name: signatures.attestation_fault(path, file.sha256) for path in attestations}
    return [Problem(name, fault) for name, fault in faults.items() if fault]


def _with_signatures(target: Target, plan: Publication) -> Publication:
    names, warnings = [], []
    for upload in plan.uploads:
        for path in signatures.beside(upload.path):
            if reason := _why_left_out(target, upload, path):
                warnings.append(f"{path.name} is left out, since {reason}.")
            else:
                names.append(path.name)
    return replace(plan, signatures=tuple(names), warnings=tuple(warnings))


def _why_left_out(target: Target, upload: Upload, signature: Path) -> str | None:
    if upload.status == "present":
        return "it can only go with its file, which the index already has"
    if signatures.is_attestation(signature):
        return None
    if signature.name != f"{upload.path.name}.asc":
        return "an upload has no place for that kind of signature"
    return "PyPI discards PGP signatures" if target.is_pypi else None


def _read_back(
    target: Target, index: "Index", files: Sequence[Distribution], progress: Progress
) -> tuple[Sequence[Distribution], str]:
    """The files that the index does not list in time, and why. Any web page may answer an upload with a 200."""
    patience = PYPI_LISTS_WITHIN if target.is_pypi else OTHERS_LIST_WITHIN
    waited = 0.0
    while True:
        cause = f"It is not listed at {target.index_url}."
        try:
            files = _unlisted(index, files)
        except Refusal:
            raise
        except ReleaseError as error:
            cause = str(error)
        if not files or waited >= patience:
            return files, cause
        if not waited:
            progress(f"Waiting up to {patience:.0f} s for {target.index_url} to list the upload")
        pause = min(waited + 1, 15, patience - waited)
        time.sleep(pause)
        waited += pause


def _unlisted(index: "Index", files: Sequence[Distribution]) -> list[Distribution]:
    pages = {name: index.files(name) for name in sorted({file.name for file in files})}
    unlisted = []
    for file in files:
        listed = pages[file.name].get(file.path.name)
        if listed is None:
            unlisted.append(file)
        elif not index.is_same(listed, file):
            raise Refusal(
                f"The index now lists {file.path.name} with other bytes than were sent. "
                "Find out who uploaded those, and release a new version."
            )
    return unlisted


def _upload(index: "Index", file: Distribution, signed_by: Sequence[Path]) -> None:
    if not distributions.is_unchanged(file.path, file.sha256):
        raise ReleaseError(f"{file.path.name} has changed since it was checked. Run the command again.")
    try:
        index.upload(file, signed_by)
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


def _refuse(target: Target, problems: Sequence[Problem]) -> None:
    if not target.is_pypi and any(problem.message.startswith("PyPI refuses") for problem in problems):
        problems = [
            *problems,
            Problem(None, "If this index takes such files, set `pypi-rules = false` under [publish]."),
        ]
    if problems:
        raise Refusal("\n  ".join(["Nothing was uploaded.", *map(str, problems)]))


def _connect(target: Target) -> "Index":
    from .index import Index

    return Index(target)
