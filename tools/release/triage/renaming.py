"""A test's result under another id. Its messages may quote its own class and module, which change with the id."""

import re
from dataclasses import replace

from .evidence import Result
from .reading import ids

_REPR = re.compile(r"<(?:bound method |class ')?[\w.]+(?: testMethod=\w+)?")


def renamed(result: Result, test: str) -> Result:
    if result.test is None or result.test == test:
        return result
    words = dict(zip(_names(result.test), _names(test), strict=False))

    def in_repr(found: re.Match[str]) -> str:
        return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), found[0])

    symptoms = tuple(each._replace(message=_REPR.sub(in_repr, each.message)) for each in result.symptoms)
    return replace(result, test=test, symptoms=symptoms)


def _names(test: str) -> list[str]:
    """From the test's own name outwards, since an id may start from any folder."""
    holder, name, _ = ids.split(test)
    return [name, *reversed(holder)]
