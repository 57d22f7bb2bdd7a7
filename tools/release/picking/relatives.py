"""The commits that belong with a pick: those below it in its stack, and later fixes to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..git import objects
from ..git.objects import Commit
from ..history import messages, reverts, stacks
from ..history.kinds import classify
from .naming import Names
from .target import Target

_MENDS = re.compile(r"\b(?:fix|hotfix|follow[- ]?up|regress|broke|breaks?\b|bug\b|introduced\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Stack:
    below: tuple[Commit, ...]
    """Bottom first."""
    known_from: Literal["forge", "history"]


def find_stacks(target: Target, names: Names, sources: Sequence[Commit]) -> dict[Commit, Stack]:
    """The stack of each source that ghstack submitted."""
    numbers = {c: number for c in sources if messages.is_from_ghstack(c) and (number := messages.pull_request(c))}
    pulls = names.forge.pulls(list(numbers.values()))
    found = {}
    for source, number in numbers.items():
        listed = stacks.listed_below(pulls[number].body or "", number) if number in pulls else None
        if not target.has_landed(source):
            below = _unlanded_chain(target, source, listed or ())
        elif listed is not None:
            landed = (commit for lower in listed for commit in target.trunk.landed(lower))
            below = [commit for commit in landed if target.rank(commit) < target.rank(source)]
        else:
            below = stacks.landed_below(target.trunk, source)
        found[source] = Stack(tuple(below), "history" if listed is None else "forge")
    return found


def _unlanded_chain(target: Target, source: Commit, listed: Sequence[int]) -> list[Commit]:
    """An open pull request's commit sits on those below it. Any that has landed since is taken as it landed."""
    below = [commit for number in listed for commit in target.trunk.landed(number)]
    for commit in objects.log(target.repo, *source.parents, exclude=[target.project.trunk.tip, target.tip.sha]):
        number = messages.pull_request(commit)
        below += (target.trunk.landed(number) if number else []) or [commit]
    return list(dict.fromkeys(below))


def follow_ups(target: Target, source: Commit) -> list[Commit]:
    """The trunk's later fixes that cite `source`, by its pull request or its hash."""
    number = messages.pull_request(source)
    citations = [rf"\b{source.sha[:7]}[0-9a-f]*\b"]
    if number:
        url = messages.pull_request_url(source) or (target.project.forge and target.project.forge.pull_url(number))
        repository = re.escape(url.split("/")[-3]) if url else r"[\w.-]+"
        citations += [rf"(?:(?<![\w/-])#|\bPR ?#?|/{repository}(?:#|/pull/)){number}\b"]
    cites = re.compile("|".join(citations), re.IGNORECASE)
    hints = (source.sha[:7], str(number or source.sha))
    return [
        commit
        for commit in (target.trunk.after(source) if source.sha in target.trunk else ())
        if any(hint.encode() in commit.raw_message for hint in hints)
        and cites.search(stacks.STACK_LIST.sub("", commit.message))
        and (number is None or messages.pull_request(commit) != number)
        and not reverts.is_revert(commit)
        and not target.trunk.is_undone(commit)
        and ("bugfix" in classify(commit).tags or _MENDS.search(commit.message))
    ]
