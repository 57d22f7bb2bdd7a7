"""What the text around a version says it is: a pin, a variable, or part of a sentence."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from . import layout, numbers
from .declarations import whole_kind
from .documents import Document
from .sites import Field, Mention

_MAX_COLUMN = 1000
_TOKEN = re.compile(rf"(?:(?<![\w.])|(?<=[\W_]v)|(?<=^v))(?=(?:\d+!)?\d+\.\d){numbers.PEP440}(?!\w|\.\d)", re.M | re.A)
_NAME = r"(?<![\w.@/-])(@?[A-Za-z][\w./-]*)"
_REQUIREMENT = re.compile(rf"{_NAME}(?:\[[^\]]*\])? ?\(? ?(?:[<>!]=? ?\d[\w.]*, ?)*(===?|~=|[<>!]=|[<>]) ?v?$")
_ENTRY = re.compile(rf"""{_NAME}["']?\s*[=:]\s*(?:\{{[^}}]*?\bversion\s*=\s*)?["'](?:workspace:)?([~^=><]*) ?$""")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?:-D|--)?([A-Za-z_][\w.-]*)["'\]]?(?:\s*:\s*\w+)?(?:\s*(?::-|[:?]?=|:)\s*|\s+)["']?v?$"""
)
_DEFINITION = re.compile(r"(?i:\bset ?\(|\bENV |#define )VERSION")
_LOCAL = re.compile(r"\+[\w.]+")
_COMMENT = re.compile(r"(?:^|\s)(?:#(?!\s*define)|//|(?i:rem)\s|::)|^\s*/?\*")
_SENTENCE = re.compile(r"(?i)\b(in|since|until|from|of|before|after|than|deprecated|with|for) (version |release )?v?$")
_DATING = re.compile(r"(?i)deprecat(ed|ion)?[\w.]*[(=:]|\b(since|removed?(_in)?|added(_in)?) ?=|version(added|changed)")
_UPPER_BOUND = re.compile(r" ?,? ?< ?(\d+(?:\.\d+)*)(?![\w.])")


@dataclass(frozen=True)
class Pin:
    package: str
    operator: str


def tokens(document: Document, known: Collection[str]) -> Iterator[Mention]:
    """Everything that looks like a version, except in lines too long for a person to have written.

    A suffix such as `+cpu` belongs to the line, unless it is part of one of the `known` versions.
    """
    text = document.text
    for match in _TOKEN.finditer(text):
        start, end = match.span()
        if (local := _LOCAL.match(text, end)) and text[start : local.end()] in known:
            end = local.end()
        if start < _MAX_COLUMN or text.rfind("\n", start - _MAX_COLUMN, start) >= 0:
            yield Mention(document, (Field(whole_kind(document), start, end, text[start:end]),))


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def words(text: str) -> list[str]:
    """The lower-case words of identifiers in any style."""
    return [word.lower() for word in re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*", text)]


def pin(mention: Mention) -> Pin | None:
    """The requirement that this version is part of, as pip, Poetry, Cargo or npm write it."""
    if match := _REQUIREMENT.search(mention.before):
        return Pin(canonical(match[1]), match[2])
    if not layout.is_manifest(mention.document.path):
        return None
    match = _ENTRY.search(mention.before)
    if match and "version" not in words(match[1]):
        return Pin(canonical(match[1]), match[2])
    table = re.search(r"dependencies\.(.+)", mention.document.section(mention.start) or "")
    return Pin(canonical(table[1].strip("\"'")), match[2]) if table and match else None


def variable(mention: Mention) -> str | None:
    """The name that this version is assigned to."""
    match = _ASSIGNMENT.search(mention.before)
    # In `find_package(Other VERSION 1.0)`, the word is a keyword.
    is_keyword = match and match[0].split() == ["VERSION"] and not _DEFINITION.search(mention.before)
    return match[1] if match and not is_keyword else None


def is_in_comment(mention: Mention) -> bool:
    return bool(_COMMENT.search(mention.before))


def is_commentary(mention: Mention) -> bool:
    """Whether it is in a comment or a sentence, or says when something was added or deprecated."""
    return is_in_comment(mention) or bool(_SENTENCE.search(mention.before) or _DATING.search(mention.before))


def as_series(mention: Mention, version: str) -> Mention:
    """Read `0.6` beside a version of `0.6.0` as its series, so that it stays two numbers long."""
    field = mention.fields[0]
    if re.fullmatch(r"\d+\.\d+", field.found) and version.count(".") > 1:
        return replace(mention, fields=(replace(field, kind="series"),))
    return mention


def with_upper_bound(mention: Mention) -> Mention:
    """Take in the `<0.7` of `>=0.6.0,<0.7`, which would shut out 0.7.0 if it stayed behind."""
    if match := _UPPER_BOUND.match(mention.document.text, mention.fields[-1].end):
        for kind in ("next-minor", "next-major"):
            bound = Field(kind, *match.span(1), match[1])
            if bound.agrees_with(mention.version):
                return replace(mention, fields=(*mention.fields, bound))
    return mention


def shape(mention: Mention) -> tuple[str, str]:
    """What identifies a line from one commit to the next, while its number and its version change."""
    document, context = mention.document, mention.before
    if set(words(context)) <= {"version", "v", "rev", "ref", "tag", "default", "value", "string"}:
        start = document.line_start(mention.start)
        above = document.text[document.line_start(start - 1) : start] if start else ""
        context = (document.section(mention.start) or above) + context
    return document.path, re.sub(r"""[\s"']""", "", _TOKEN.sub("", context))
