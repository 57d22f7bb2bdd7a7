"""The fix's annotations name types that the branch's file does not know."""

from collections.abc import Collection
from dataclasses import replace

from ..python import NAME
from ..words import Word, statements, words_of


def only_in_signatures(text: str, names: Collection[str]) -> set[str]:
    """Those of `names` that are used nowhere but in the annotations of functions."""
    used: set[str] = set()
    for statement in statements(text):
        if any(name in statement for name in names):
            words = words_of(statement, True)
            rest = (word.text if _is_signature(words) else word.text + word.annotation for word in words)
            used.update(NAME.findall(" ".join(rest)))
    return set(names) - used


def without_annotations(text: str, names: Collection[str]) -> str:
    def bare(word: Word) -> Word:
        return word if set(NAME.findall(word.annotation)).isdisjoint(names) else replace(word, annotation="")

    return "".join(
        "".join(str(bare(word)) for word in words_of(statement, True))
        if any(n in statement for n in names)
        else statement
        for statement in statements(text)
    )


def is_typed(text: str) -> bool:
    """Whether nearly every function that takes arguments annotates some."""
    typed = []
    for statement in statements(text):
        if statement.lstrip().startswith(("def ", "async def ")):
            words = [word for word in words_of(statement, True) if NAME.fullmatch(word.text)]
            if parameters := [word for word in words if word.text not in ("async", "def", "self", "cls")][1:]:
                typed.append(any(word.annotation for word in parameters))
    return sum(typed) >= 0.9 * len(typed)


def _is_signature(words: tuple[Word, ...]) -> bool:
    return any(word.text == "def" for word in words[:2])
