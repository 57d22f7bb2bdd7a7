"""Versions that are written in parts: `(1, 2, 0, "final", 0)`, or `MAJOR = 1` with its neighbours."""

import re
from dataclasses import replace

from .documents import Document
from .placeholders import PHASES
from .sites import Field, Mention

_KEYWORD = r"(?:\w+ ?= ?)?"
_ANNOTATION = r"(?::[ \t]*[\w\[\]]+)?"
_SERIES = rf"{_KEYWORD}(?P<major>\d+),\s*{_KEYWORD}(?P<minor>\d+)"
_NUMBERS = rf"{_SERIES},\s*{_KEYWORD}(?P<patch>\d+)"
TUPLE = rf"\w*[(\[]\s*{_NUMBERS}"
LINES = r"(?:[ \t]*#.*)?\s+".join(
    rf"""(?:#define |set\()?["']?\w*(?i:{names})\w*["']?{_ANNOTATION}[ \t=:]+["']?(?P<{kind}>\d+)["']?[);,]?"""
    for kind, names in (("major", "major"), ("minor", "minor"), ("patch", "patch|micro"))
)
_OWN_NAME = r"^_*(?i:version(?:_info|_tuple)?)_*(?::[^=\n]{1,40})?[ \t]*=[ \t]*"
_ANY = (
    re.compile(rf"^[^\n(\[]{{0,60}}(?i:version)[^\n=]{{0,60}}=[ \t]*{TUPLE}", re.MULTILINE | re.ASCII),
    re.compile(rf"^[ \t]*{LINES}", re.MULTILINE | re.ASCII),
    re.compile(rf"""{_OWN_NAME}\w+\(["'][\w.-]+["'],\s*{_NUMBERS}""", re.MULTILINE | re.ASCII),
    # Under any other name, two numbers are most likely Python's version.
    re.compile(rf"{_OWN_NAME}[(\[]{_SERIES}[)\]]", re.MULTILINE | re.ASCII),
)
_PHASE = re.compile(
    rf""",\s*{_KEYWORD}["'](dev|alpha|beta|rc|candidate|final|a|b)["'],\s*{_KEYWORD}(\d+)(?![\w.])""", re.ASCII
)
SUFFIX = r"(?:(?:a|b|rc)\d+)?(?:\.post\d*)?(?:\.dev\d*)?"
_LAST_ITEM = re.compile(rf""",\s*["']({SUFFIX})["'],?\s*\)""")
_SAME_STRING = re.compile(rf"""(?!["'])({SUFFIX})["']""")


def mentions(document: Document) -> list[Mention]:
    """Every version in parts that the file has, whatever it is the version of."""
    found = []
    for match in (match for expression in _ANY for match in expression.finditer(document.text)):
        fields = tuple(Field(kind, *match.span(kind), match[kind]) for kind in match.re.groupindex)
        found.append(with_stage(Mention(document, fields)))
    return found


def with_stage(mention: Mention) -> Mention:
    """Take in what follows the three numbers and belongs to the version."""
    text, patch = mention.document.text, mention.fields[-1]
    if patch.kind != "patch":
        return mention
    stage = []
    if match := _PHASE.match(text, patch.end):
        form = phase_words(match[1], match[2], mention.document)
        stage = [Field("phase", *match.span(1), match[1], form), Field("serial", *match.span(2), match[2])]
    elif match := _LAST_ITEM.match(text, patch.end) or _SAME_STRING.match(text, patch.end):
        stage = [Field("suffix", *match.span(1), match[1])]
    return replace(mention, fields=(*mention.fields, *stage))


def phase_words(word: str, serial: str, document: Document) -> str:
    """The form of `{phase}` for a tuple that says `word`. An alpha or beta numbered 0 is how some say development."""
    development, alpha, beta, candidate, final = PHASES.split("|")
    if word in ("a", "b"):
        alpha, beta = "a", "b"
    if re.search(r"""["']candidate["']""", document.text):
        candidate = "candidate"
    if word in (alpha, beta) and not int(serial):
        development = word
    form = "|".join((development, alpha, beta, candidate, final))
    return "" if form == PHASES else form
