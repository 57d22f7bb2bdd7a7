"""The kind of change that a title announces, by `[BugFix]` tags or by a Conventional Commit type."""

import re
from dataclasses import dataclass

from ..git.objects import Commit
from . import backports, messages

# Each kind and its spellings. A title with several tags is of the kind that comes first here.
_SPELLINGS = {
    "breaking": "breaking breakingchange bcbreaking major",
    "deprecation": "deprecation deprecations deprecate deprecated",
    "feature": "feature features feat algorithm algorithms environment environments",
    "bugfix": "bugfix bugfixes bug fix fixes hotfix security",
    "performance": "performance perf",
    "revert": "revert",
    "docs": "doc docs documentation tutorial tutorials example examples",
    "refactor": "refactor refactoring quality be cleanup naming typing style lint format formatting minor chore",
    "tests": "test tests testing benchmark benchmarks",
    "build": "ci build setup wheels deps versioning version release",
}
_KINDS = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}
_TAGS = re.compile(r"(?:\[[^\[\]]{1,80}\] ?)+")
_CONVENTIONAL = re.compile(r"(?P<type>[A-Za-z]+)(?:\((?P<scope>[^()]*)\))?(?P<breaking>!)?: +")
_BREAKING_FOOTER = re.compile(r"^BREAKING[- ]CHANGE: ", re.MULTILINE)


@dataclass(frozen=True)
class Classified:
    kind: str
    """One of the kinds above, or `other`."""
    tags: frozenset[str]
    """Every tag, as `normal_tag` spells it."""
    summary: str
    """The title without the tags that only give its kind."""


def normal_tag(tag: str) -> str:
    """`[BugFix]`, `bug-fix` and `fix` are one tag."""
    word = re.sub(r"[\W_]", "", tag).lower()
    return _KINDS.get(word, word)


def classify(commit: Commit) -> Classified:
    # With no other sign of a backport, `[3.13]` may be a topic.
    title = backports.title(commit) if backports.is_called_backport(commit) else messages.title(commit)
    return classify_title(title, commit.message)


def is_kind(tag: str) -> bool:
    return tag in _SPELLINGS


def classify_title(title: str, message: str) -> Classified:
    summary = title
    words: list[str] = []
    if brackets := _TAGS.match(summary):
        words = [word.strip() for word in re.split(r"[\[\],/]", brackets[0]) if word.strip()]
        topics = "".join(f"[{word}] " for word in words if normal_tag(word) not in _SPELLINGS)
        summary = topics + summary[brackets.end() :].lstrip(": ")
    elif (prefix := _CONVENTIONAL.match(summary)) and normal_tag(prefix["type"]) in _SPELLINGS:
        words = [prefix["type"], *(["breaking"] if prefix["breaking"] else [])]
        summary = (f"{prefix['scope']}: " if prefix["scope"] else "") + summary[prefix.end() :]
    elif summary.startswith("Revert "):
        words = ["revert"]
    tags = {normal_tag(word) for word in words} | ({"breaking"} if _BREAKING_FOOTER.search(message) else set())
    kind = next((kind for kind in _SPELLINGS if kind in tags), "other")
    return Classified(kind, frozenset(tags), summary or title)
