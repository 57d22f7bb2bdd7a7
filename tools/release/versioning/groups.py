"""Groups of packages with a version of their own, and which of them an `--also` means."""

from collections.abc import Mapping, Sequence

from ..errors import ReleaseError
from ..project import Project
from . import commits, numbers
from .sites import Group


def settings_of(project: Project, revision: str) -> Mapping[str, Group]:
    return commits.group_settings(project, revision)


def versions_at(project: Project, revision: str) -> dict[str, str]:
    """Each group's version in a commit, by the group's name."""
    if not settings_of(project, revision):
        return {}
    return commits.read(project, revision, search=False).group_versions


def resolve(project: Project, revision: str, requests: Sequence[str]) -> dict[str, str]:
    """The version that each of `requests`, which are `VERSION` or `NAME=VERSION`, asks for, by the group's name."""
    return assign(versions_at(project, revision), requests) if requests else {}


def assign(current: Mapping[str, str], requests: Sequence[str]) -> dict[str, str]:
    """As `resolve`, for groups that now have the `current` versions."""
    chosen: dict[str, str] = {}
    for request in requests:
        name, equals, text = request.rpartition("=")
        if equals or not current:
            require_known(current, name, f"--also {request}")
        elif text in numbers.STEPS:
            name = _only(list(current), current, request)
        else:
            name = _only(_continued(current, numbers.requested(text, None)), current, request)
        version = numbers.requested(text, current[name])
        if chosen.setdefault(name, version) != version:
            raise ReleaseError(f"--also gives the group {name} both {chosen[name]} and {version}. Name one version.")
    return chosen


def require_known(current: Mapping[str, str], name: str, request: str) -> None:
    if not current:
        raise ReleaseError(
            f"`{request}` needs a group with a version of its own, and the settings have none. "
            "Run `init` to find the groups, or list them under [version.groups]."
        )
    if name not in current:
        raise ReleaseError(f"`{request}` names no group. The groups are {_listed(current)}.")


def _continued(current: Mapping[str, str], version: str) -> list[str]:
    """The groups that are nearest below `version`: in its series, else one series back, else in its major version."""
    major, minor, _ = numbers.numbers(version)
    by_distance: dict[int, list[str]] = {}
    for name, now in current.items():
        now_major, now_minor, _ = numbers.numbers(now)
        if numbers.order(version) < numbers.order(now) and not numbers.is_development(now):
            continue
        if major == now_major:
            by_distance.setdefault(min(abs(minor - now_minor), 2), []).append(name)
        elif (major, minor) == (now_major + 1, 0):
            by_distance.setdefault(1, []).append(name)
    # 1.3.0 follows 1.2.5 as plainly as it does 1.3.0rc1.
    near = by_distance.get(0, []) + (by_distance.get(1, []) if numbers.numbers(version)[2] == 0 else [])
    return near or by_distance.get(1) or by_distance.get(2, [])


def _only(names: Sequence[str], current: Mapping[str, str], request: str) -> str:
    if len(names) == 1:
        return names[0]
    problem = "could be for more than one group" if names else "does not continue any group's version"
    example = f"--also {next(iter(names or current))}={request}"
    raise ReleaseError(f"`--also {request}` {problem}. The groups are {_listed(current)}. Name one: `{example}`.")


def _listed(current: Mapping[str, str]) -> str:
    return ", ".join(f"{name} (at {version})" for name, version in current.items())
