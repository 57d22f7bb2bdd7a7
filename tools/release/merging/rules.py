"""Merge rules by path, in PyTorch's format: who must approve a change, and which checks it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from .. import globs
from ..errors import ReleaseError
from ..git import objects
from ..git.repo import Repo
from ..text import decode, plural

FILE = ".github/merge_rules.yaml"
_LARGEST = 1 << 20
_MOST_NAMED = 5


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    patterns: tuple[str, ...]
    approved_by: tuple[str, ...] = ()
    """Logins and `ORG/TEAM`s, of whom one must approve. With none, anyone with write access."""
    mandatory_checks_name: tuple[str, ...] | None = None
    ignore_flaky_failures: bool = True


@dataclass(frozen=True)
class Match:
    rules: tuple[Rule, ...]
    """Those that cover every file and have an approver."""
    nearest_miss: str = ""


def load(repo: Repo, commit: str) -> tuple[Rule, ...]:
    data = objects.read_file(repo, commit, FILE)
    return () if data is None else parse(data)


def parse(data: bytes) -> tuple[Rule, ...]:
    import yaml

    if len(data) > _LARGEST:
        raise ReleaseError(f"{FILE} is over the limit of {_LARGEST:,} bytes. Shorten it.")
    try:
        rules = msgspec.convert(yaml.safe_load(decode(data)) or [], tuple[Rule, ...])
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError, ValueError) as error:
        problem = " ".join(str(error).split())
        raise ReleaseError(f"{FILE} is not a list of merge rules: {problem}. Correct it.") from error
    if not rules:
        raise ReleaseError(f"{FILE} has no rule. Add one, or delete the file.")
    return rules


def match(
    rules: Sequence[Rule], paths: Sequence[str], approvers: Sequence[str], is_in_team: Callable[[str, str], bool]
) -> Match:
    def uncovered(rule: Rule) -> list[str]:
        return [path for path in paths if not globs.selects(rule.patterns, path)]

    def is_approved(rule: Rule) -> bool:
        names = [name.removeprefix("@").lower() for name in rule.approved_by]
        if not names:
            return bool(approvers)
        if any(login.lower() in names for login in approvers):
            return True
        return any(is_in_team(login, name) for name in names if "/" in name for login in approvers)

    covering = [rule for rule in rules if not uncovered(rule)]
    if met := tuple(filter(is_approved, covering)):
        return Match(met)
    if covering:
        needs = [f"{_some(rule.approved_by) or 'anyone with write access'} (rule {rule.name})" for rule in covering]
        return Match((), f"needs an approval from {', or from '.join(needs[:_MOST_NAMED])}.")
    nearest = min(rules, key=lambda rule: len(uncovered(rule)))
    left = uncovered(nearest)
    miss = f"The nearest, {nearest.name}, leaves out {plural(len(left), 'file')}: {_some(left)}."
    return Match((), f"has no merge rule that covers all of its files. {miss}")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
