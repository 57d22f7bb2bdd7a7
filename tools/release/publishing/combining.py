"""Joining the files that were built here with those that were built elsewhere."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import Refusal, ReleaseError
from . import distributions
from .distributions import Distribution
from .pypi_rules import refused_platforms

_SYSTEM_RELEASE = re.compile(r"^(?:many(linux)|(macosx))(?:\d+|_\d+_\d+)")
"""The part of a platform tag that a repair changes, as in manylinux2014, manylinux_2_17 and macosx_11_0."""


def collect(folder: Path) -> list[Distribution]:
    """The wheels and sdists anywhere below `folder`, since CI services download each job's into a folder of its own."""
    if not folder.is_dir():
        raise ReleaseError(f"{folder} is not a folder. Name the one that holds the wheels with --wheels.")
    found = []
    for inner in [folder, *sorted(folder.rglob("*/"))]:
        if not any(part.startswith(".") for part in inner.relative_to(folder).parts):
            found += distributions.in_folder(inner)
    if not found:
        raise ReleaseError(f"{folder} holds no wheel or sdist. Name the folder that does with --wheels.")
    return found


def distinct(files: Iterable[Distribution]) -> list[Distribution]:
    """Each file once. An index takes one file of each name, and one sdist of each package."""
    kept: dict[str, Distribution] = {}
    for file in files:
        first = kept.setdefault(file.path.name if file.is_wheel else file.name, file)
        if first.sha256 != file.sha256:
            raise Refusal(f"{first.path} and {file.path} differ, and only one can be published. Move the other away.")
    return list(kept.values())


def substitute(ours: Distribution, theirs: Sequence[Distribution], *, pypi_rules: bool) -> Distribution | None:
    """The file among `theirs` that makes `ours` needless, if there is one."""
    rivals = [file for file in theirs if file.name == ours.name and file.is_wheel == ours.is_wheel]
    if not ours.is_wheel:
        return next(iter(rivals), None)
    for rival in rivals:
        if _targets(rival) & _targets(ours):
            return rival
    if pypi_rules and refused_platforms(ours):
        return next(iter(rivals), None)
    return None


def _targets(wheel: Distribution) -> set[tuple[str, str, str]]:
    """The Pythons, systems and processors that a wheel is for, whichever release of the system it needs."""
    return {(tag.interpreter, tag.abi, _SYSTEM_RELEASE.sub(r"\1\2", tag.platform)) for tag in wheel.tags}
