"""Which requirements an interpreter does not meet."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from .interpreters import Interpreter


def unmet_requirements(
    interpreter: Interpreter, requirements: Sequence[Requirement], ours: Collection[str]
) -> Iterator[str]:
    """Follows our own packages and any extras. What a shared package itself requires is its installer's business."""
    queue, seen = [(requirement, "") for requirement in requirements], set()
    for requirement, extra in queue:
        if requirement.marker and not requirement.marker.evaluate({**interpreter.markers, "extra": extra}):
            continue
        name = canonicalize_name(requirement.name)
        if (found := interpreter.installed.get(name)) is None or not _allows(requirement, found.version):
            bare = Requirement(str(requirement))
            bare.marker = None
            yield str(bare)
            continue
        for wanted in {*requirement.extras, *([""] if name in ours else [])}:
            if (name, wanted) not in seen:
                seen.add((name, wanted))
                queue += [(inner, wanted) for inner in _parsed(found.requires) if name in ours or inner.marker]


def _allows(requirement: Requirement, version: str) -> bool:
    try:
        return requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return not requirement.specifier


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    for line in lines:
        try:
            yield Requirement(line)
        except InvalidRequirement:
            continue
