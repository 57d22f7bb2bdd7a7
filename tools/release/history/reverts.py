"""Which commits undo which. Most reverts give no hash, so a quoted title or a pull request number counts too."""

import re
from collections.abc import Sequence

from ..git import diffs, objects
from ..git.objects import Commit
from ..git.repo import Repo
from . import backports, messages, overlap

WORDS = ("revert", "back out")
"""Every revert's message holds one of these."""

_BY_HASH = re.compile(r"^This reverts\s+commit\s+([0-9a-f]{7,64})\b", re.MULTILINE | re.IGNORECASE)
_OPENING = r"(?:\[[^\]]*\] ?)*(?:revert(?:s|ed|ing)?|back out)(?: of)?(?:\([^()]*\))?!?:? +"
_BY_TITLE = re.compile(_OPENING + r"""(?:["“'`](?P<quoted>.+)["”'`].*|(?P<bare>.+))""", re.IGNORECASE)
_BY_NUMBER = re.compile(
    rf"{_OPENING}(?:(?:the )?{backports.WORD} (?:of )?)?(?:PRs ?#?|{messages.NUMBER_SIGN})"
    rf"(\d{{1,9}}(?:(?:, | and ){messages.NUMBER_SIGN}\d{{1,9}})*)(?:$|[ :.])",
    re.IGNORECASE,
)
_GITHUB_BODY = re.compile(r"^Reverts [\w.-]+/[\w.-]+#(\d{1,9})\b", re.MULTILINE)
# A squash lists its commits' messages, each after a star.
_SQUASHED = re.compile(r"\A[^\n]*\n\n\* |^[*-] (?:revert|reapply)\b", re.MULTILINE | re.IGNORECASE)
_RELAND = re.compile(r"""^\[?re-?(?:land|apply)\]?:? *["“]?|["”]$| *[\[(]re-?land[\])] *""", re.IGNORECASE)


def find_reverts(repo: Repo, commits: Sequence[Commit], start: int = 0) -> dict[str, Commit]:
    """For each of `commits` (oldest first) that a later one reverts, by hash, that revert. Those from `start` count."""
    found: dict[str, Commit] = {}
    for index, commit in enumerate(commits[start:], start):
        if holds_a_revert(commit):
            standing = [earlier for earlier in commits[:index] if earlier.sha not in found]
            targets = _undone_within(repo, commit, standing)
            if is_revert(commit):
                targets += _targets(repo, commit, standing)
            merged = {inner for target in targets for inner in objects.merged_by(repo, target)}
            found |= {target.sha: commit for target in (*targets, *(c for c in standing if c in merged))}
    return found


def holds_a_revert(commit: Commit) -> bool:
    """Whether it is a revert, or a squash that lists one."""
    return is_revert(commit) or bool(has_revert_word(commit) and _inner_hashes(commit))


def has_revert_word(commit: Commit) -> bool:
    message = commit.raw_message.lower()
    return any(word.encode() in message for word in WORDS)


def is_revert(commit: Commit) -> bool:
    """Whether the message claims to undo a commit. A revert among the messages that a squash lists is no claim."""
    if not has_revert_word(commit):
        return False
    own = _own_message(commit)
    return bool(_BY_HASH.search(own) or _GITHUB_BODY.search(own) or _BY_TITLE.fullmatch(backports.title(commit)))


def is_undone(commit: Commit, reverts: dict[str, Commit]) -> bool:
    """Whether `commit` is reverted by a revert that still stands."""
    return commit.sha in reverts and not is_undone(reverts[commit.sha], reverts)


def is_reland(commit: Commit, original: Commit) -> bool:
    """Whether `commit`, which follows the revert of `original`, says that it brings the change back."""
    number = messages.pull_request(original)
    cited = number is not None and re.search(
        rf"\bre-?(?:land|apply)\w*\W+(?:of\W+)?(?:PR\W+)?#{number}\b", commit.message, re.IGNORECASE
    )
    return (
        bool(cited)
        or (number is not None and number == messages.pull_request(commit))
        or messages.without_numbers(_RELAND.sub("", messages.title(commit))) == messages.title(original)
    )


def _own_message(commit: Commit) -> str:
    """The message up to where it lists the commits that were squashed into it."""
    squashed = _SQUASHED.search(commit.message)
    return commit.message[: squashed.end()] if squashed else commit.message


def _inner_hashes(commit: Commit) -> list[str]:
    """The hashes that the commits squashed into this one said they reverted."""
    return _BY_HASH.findall(commit.message, len(_own_message(commit)))


def _undone_within(repo: Repo, squash: Commit, earlier: Sequence[Commit]) -> list[Commit]:
    """A revert inside a squash was often taken back before the pull request landed, so only the patch can tell."""
    named = _with_hash(_inner_hashes(squash), earlier)
    return [commit for commit in named if overlap.undone(repo, commit, by=squash) > overlap.MOST]


def _with_hash(hashes: Sequence[str], commits: Sequence[Commit]) -> list[Commit]:
    """The commits that have one of these hashes, or are a copy of one that has."""
    found = []
    shorts = [sha[: backports.SHORTEST_HASH].lower() for sha in hashes]
    for commit in commits if hashes else ():
        if not any(commit.sha.startswith(short) or short in commit.message.lower() for short in shorts):
            continue
        known = (commit.sha, *backports.claims(commit).hashes)
        if any(backports.same_hash(named.lower(), sha) for named in hashes for sha in known):
            found.append(commit)
    return found


def _with_number(numbers: Sequence[int], commits: Sequence[Commit]) -> list[Commit]:
    """The commits that landed these pull requests. On a release branch, a backport goes by its original's too."""
    found = []
    for number in numbers:
        digits = str(number)
        mentioning = [commit for commit in commits if digits in commit.message]
        landed = [commit for commit in mentioning if messages.pull_request(commit) == number]
        found += landed or [commit for commit in mentioning if number in backports.numbers(commit)]
    return found


def _targets(repo: Repo, revert: Commit, earlier: Sequence[Commit]) -> list[Commit]:
    own = _own_message(revert)
    hashes = _BY_HASH.findall(own)
    if named := _with_hash(hashes, earlier):
        return named
    title = backports.title(revert)
    by_number = _BY_NUMBER.match(title)
    numbers = re.findall(r"\d+", by_number[1]) if by_number else _GITHUB_BODY.findall(own)
    if numbers:
        return _with_number([int(number) for number in numbers], earlier)
    by_title = _BY_TITLE.fullmatch(title)
    if not by_title:
        return []
    hashes += _inner_hashes(revert)[:1]
    if named := _with_hash(hashes, earlier):
        return named
    # A hash that names an ancestor leaves no doubt: that commit is meant, and it is not among these.
    if any((sha := repo.find(short)) and repo.is_ancestor(sha, revert.sha) for short in hashes):
        return []
    quoted = by_title["quoted"] or by_title["bare"]
    longest = max(re.findall(r"\w+", quoted), key=len, default="")
    alike = [
        c for c in earlier if longest in c.message and quoted in (c.subject, messages.title(c), backports.title(c))
    ]
    # A title may be quoted loosely, or only described, with the number of its pull request after it.
    for text in (quoted, revert.subject):
        alike = alike or _with_number(messages.closing_numbers(text)[-1:], earlier)
    return [_likeliest(repo, revert, alike)] if alike else []


def _likeliest(repo: Repo, revert: Commit, alike: list[Commit]) -> Commit:
    """Of commits with one title: the one that `revert` undoes exactly, else in most files, else the newest."""
    if len(alike) == 1:
        return alike[0]
    undoes = diffs.undoing_patch_id(repo, revert)
    patches = diffs.patch_ids(repo, alike)

    def paths(commit: Commit) -> set[str | None]:
        return {change.new or change.old for change in diffs.changed_files(repo, commit)}

    touched = paths(revert)
    return max(reversed(alike), key=lambda commit: (patches.get(commit.sha) == undoes, len(paths(commit) & touched)))
