"""Rules: patterns that say what one line of a log means. The built-in ones are in `rules.toml`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec

from ...settings import Table
from .findings import Kind
from .lines import where

Meaning = Literal[
    "error",
    "diagnostic",
    "crash",
    "infrastructure",
    "test",
    "finding",
    "hint",
    "clean-up",
    "generic",
    "recovered",
    "start",
    "teardown",
    "heading",
    "ignore",
]

_LETTERS = bytes(ord(chr(n).lower()) if chr(n).isalpha() and n < 128 else n if n == 10 else 32 for n in range(256))
_OWN_DOING = re.compile(r"^[Aa]ssert|\b(?:localhost|127\.0\.0\.1|testserver)\b")


class Rule(Table, frozen=True):
    """One entry of `[[triage.rules]]`. docs/reference/triage-inputs.md describes the kinds."""

    pattern: str
    kind: Meaning = "error"
    words: tuple[str, ...] = ()  # If given, the pattern is tried only on lines that hold one of these.
    stops: bool = False  # The line means that the job's remaining work never ran.
    context: tuple[Literal["heading", "next"], ...] = ()  # Other lines that belong in the message.

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"{self.pattern!r} is not a regular expression ({error})") from error
        for word in self.words:
            if words_of(word)[0].split() != [word.encode()]:
                raise ValueError(f"{word!r} is not one word of lower-case letters")


class _RulesFile(Table, frozen=True):
    format: Literal[1]
    rules: tuple[Rule, ...]


@cache
def built_in() -> tuple[Rule, ...]:
    text = files(__package__).joinpath("rules.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), _RulesFile).rules


def words_of(text: str) -> list[bytes]:
    """Each line's words, in lower case between spaces. `ValueError` is two words."""
    letters = text.encode("ascii", "replace").translate(_LETTERS)
    for ending in (b"error", b"exception", b"warning"):
        letters = letters.replace(ending, b" " + ending)
    return letters.split(b"\n")


def _stripping(pattern: re.Pattern[str]) -> Callable[[str], re.Match[str] | None]:
    return lambda line: pattern.search(line.lstrip())


class Rulebook:
    """A repository's rules, then the built-in ones. The first to match a line decides."""

    def __init__(self, added: Sequence[Rule] = ()) -> None:
        self._rules = [(rule, re.compile(rule.pattern)) for rule in (*added, *built_in())]
        self._by_word: dict[bytes, list[int]] = defaultdict(list)
        for index, (rule, _) in enumerate(self._rules):
            for word in rule.words:
                self._by_word[word.encode()].append(index)
        self._wordless = [index for index, (rule, _) in enumerate(self._rules) if not rule.words]
        self._words = frozenset(self._by_word)
        self._telling = frozenset(
            word.encode() for rule, _ in self._rules if rule.kind != "ignore" for word in rule.words
        )
        # Built-in rules without words all start with `^`, so one match tries them all.
        anchored = "|".join(rule.pattern[1:] for rule in built_in() if not rule.words)
        self._wordless_tests: list[Callable[[str], re.Match[str] | None]] = [
            re.compile(rf"\s*+(?:{anchored})", re.ASCII).match,
            *(_stripping(pattern) for rule, pattern in self._rules[: len(added)] if not rule.words),
        ]

    def screen(self, lines: list[str]) -> list[int]:
        """The indices of the lines that a rule might make something of. This sees most lines, so it avoids Python."""
        words = words_of("\n".join(lines))
        distinct = set(words)
        telling = {each for each in distinct if not self._telling.isdisjoint(each.split())}
        if len(telling) == len(distinct):
            return list(range(len(lines)))
        return where(map(telling.__contains__, words), *(map(test, lines) for test in self._wordless_tests))

    def match(self, line: str, only: Meaning | None = None) -> Rule | None:
        present = self._words.intersection(words_of(line)[0].split())
        for index in sorted({*self._wordless, *(index for word in present for index in self._by_word[word])}):
            rule, pattern = self._rules[index]
            if only in (None, rule.kind) and pattern.search(line):
                return rule
        return None

    def kind_of_test(self, message: str) -> Kind:
        """What a failing test's message is worth. A fault that it quotes, or that its own server gave, is no excuse."""
        if message in ("", "Failed", "A subtest failed"):
            return Kind.GENERIC
        if _OWN_DOING.search(message):
            return Kind.SPECIFIC
        if rule := self.match(message, "infrastructure"):
            return Kind.INFRASTRUCTURE if rule is self.match(message) else Kind.SPECIFIC
        return Kind.SPECIFIC
