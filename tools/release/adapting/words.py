"""Text and Python cut into words, with what makes no difference to the meaning set apart from them."""

import keyword
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from .edits import Lines, split_lines

_STRING = (
    r"""(?i:[rbfut]{0,2})(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')"""
)
_OTHER = r"\d+(?:\.\w+)+|\w+|[-+*/<>=!|&:~]=|->|\S|\Z"
_IN_TEXT = re.compile(rf"(\s*+)({_OTHER})")
_IN_CODE = re.compile(rf"((?:\s|#[^\n]*|\\\n)*+)({_STRING}|{_OTHER})", re.DOTALL)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Word:
    """The last word of any text is empty, and holds the closing gap."""

    gap: str
    """What comes before it: white space, and in Python any comment, or a comma that only ends a line of a list."""
    text: str
    annotation: str = ""

    @property
    def key(self) -> str:
        return self.text.replace("'", '"')

    def __str__(self) -> str:
        return self.gap + self.text + self.annotation


def lex(text: str, *, code: bool) -> list[Word]:
    """Joined, the words give `text` back."""
    words = [Word(*found) for found in (_IN_CODE if code else _IN_TEXT).findall(text)]
    return words[:-1] if len(words) > 1 and not words[-2].text else words


def statements(text: str) -> Lines:
    """Python's logical lines. A blank line or a comment between two of them is one too."""
    found, current, depth = [], "", 0
    for word in lex(text, code=True):
        gap = word.gap
        if depth <= 0 and (end := re.search(r"(?<!\\)\n", gap)):
            *whole, gap = gap[end.end() :].split("\n")
            found += [current + word.gap[: end.end()], *(line + "\n" for line in whole)]
            current = ""
        current += gap + word.text
        depth += _DEPTH.get(word.text, 0)
    return (*found, *split_lines(current))


@lru_cache(maxsize=4096)
def words_of(text: str, code: bool) -> tuple[Word, ...]:
    """For Python, `text` is whole statements."""
    if not code:
        return tuple(lex(text, code=False))
    words: list[Word] = []
    gap = ""
    for statement in statements(text):
        *found, last = _with_annotations(_without_last_commas(lex(statement, code=True)))
        if found:
            words += [replace(found[0], gap=gap + found[0].gap), *found[1:]]
            gap = ""
        gap += last.gap
    return (*words, Word(gap, ""))


def keys(text: str, code: bool) -> Lines:
    return tuple(word.key for word in words_of(text, code)[:-1])


def bag(text: str, code: bool) -> Counter[str]:
    """The words that tell one line from another. A comment is compared as the text that it is."""
    found = keys(text, code) or keys(text, False)
    return Counter(part for key in found for part in re.findall(r"[^\W\d_]+|\d[\w.]*", key) or [key] * (len(found) < 3))


def likeness(one: Counter[str], other: Counter[str]) -> float:
    """From 0, for no word in common, to 1."""
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def _without_last_commas(words: Sequence[Word]) -> list[Word]:
    kept: list[Word] = []
    for word in words:
        if kept and kept[-1].text == "," and _DEPTH.get(word.text) == -1 and "\n" in word.gap:
            word = replace(word, gap=str(kept.pop()) + word.gap)
        kept.append(word)
    return kept


def _with_annotations(words: list[Word]) -> list[Word]:
    """One statement's words, with each annotation made part of the word that it follows."""
    for part in reversed(list(_annotations([word.text for word in words]))):
        annotation = "".join(map(str, words[part.start : part.stop]))
        words[part.start - 1 : part.stop] = [replace(words[part.start - 1], annotation=annotation)]
    return words


def _annotations(texts: Sequence[str]) -> Iterator[range]:
    if "def" in texts[:2]:
        starts = {(":", 1), ("->", 0)}
    elif keyword.iskeyword(texts[0]) or texts[-2:-1] == [":"]:
        return
    else:
        starts = {(":", 0)}
    depth, start, level = 0, 0, 0
    for index, text in enumerate(texts):
        if start and depth == level and text in (",", "=", ")", ":", ""):
            yield range(start, index)
            start = 0
        elif not start and (text, depth) in starts:
            start, level = index, depth
        if text == "lambda":
            return
        depth += _DEPTH.get(text, 0)
