"""A failure's message, and the same message without what changes from run to run."""

import hashlib
import re
from collections.abc import Iterable

from .lines import without_escapes

MAX_MESSAGE = 500
MAX_WHOLE_MESSAGE = 4000

EXCEPTION = re.compile(r"(?:\w+\.)*+(?:[A-Z]\w*)?(?:Error|Exception|Failure|Failed|Interrupt|Expired|Exit)(?::|$)")
_UNFINISHED = re.compile(r":$|^[\w.]+$|^(?:AssertionError: )?assert (?:False|None|not True)$")
_ASSERTION = re.compile(r"assert|expected", re.IGNORECASE)
_TEMPORARY = re.compile(
    r"""(?:(?<![\w.])(?:/private)?(?:/var/folders/[^/\s]+/[^/\s]+/T|(?:/var)?/tmp|/dev/shm)|/_temp|/Temp)/([^\s'":,;)\]]*)"""
)
_RANDOM_NAME = re.compile(
    r"^(?:tmp|pymp-|cc(?=\w{6}\.))[\w-]{4,}|^tmp\.\w+|^pytest-.*|^popen-gw\d+|^pip-[\w-]+|[a-z0-9]{20,}|\d{4,}"
)
_COMPARISON = re.compile(r"^(?:AssertionError: )?assert |^AssertionError: .* != ")
_OTHER_COMPARISON = re.compile(
    r"^AssertionError: .* not (?:less|greater|found in) |(?<![\w-])(?:[Ee]xpected|EXPECTED)\b"
)
TIME = re.compile(r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*Z?|\b\d\d?:\d\d:\d\d(?:\.\d+)?\b")
_SOURCE_FILE = r"\.(?:c|cc|cpp|cxx|cu|cuh|h|hpp|cs|fs|vb|ts|tsx)"
_Masks = list[tuple[re.Pattern[str], str]]


def _masks(*pairs: tuple[str, str]) -> _Masks:
    return [(re.compile(pattern), replacement) for pattern, replacement in pairs]


_ALWAYS_CHANGING = _masks(
    (r"^AssertionError: (?=assert )", ""),
    (r"(cannot import name .* from '[\w.]+') \(.*\)$", r"\1"),
    (r"(?:/home/[\w-]+/(?:[\w-]+/)?_?work|/Users/runner/work|/__w|\b[A-Z]:/a)/[\w.-]+/[\w.-]+/", ""),
    (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<uuid>"),
    (
        r"\b0x[0-9a-fA-F]{9,}\b|(?:(?<=at )|(?<=address )|(?<=addr=)|(?<=pc[ =])|(?<=\w\+))0x[0-9a-fA-F]+"
        r"|(?<=\.\.\.)x?[0-9a-f]+(?=>)",
        "<address>",
    ),
    (r"(?<=\w)@[0-9a-f]{6,8}\b", "@<address>"),
    (r"(?<=Mock )(.*?id=')\d+|(?<=\.\.\.)((?:i?d?=)?'?)\d+(?='>)", r"\1\2<address>"),
)
_CHANGING_UNLESS_COMPARED = _masks(
    (r"\b(?:10|172|192\.168)(?:\.\d{1,3}){2,3}(?=:\d|', \d)", "<host>"),
    (r"(localhost|<host>|\b\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:.]+\]|://[\w.-]+)(:|', )\d{2,5}\b", r"\1\2<port>"),
    (r"(?i)\b(port|pid|tid|thread|goroutine|seed|request.?id)([ =:#]{1,3}|' \()\d+", r"\1\2<n>"),
    (r"(?i)\b(process |rank|gw|worker[ -]|cuda:|GPU |Thread-)\d+", r"\1<n>"),
    # A rank is a process only where the words around it say so. A matrix and a tensor have one too.
    (r"(?i)((?:\[|\b(?:on|from|by|local|global) )rank )\d+", r"\1<n>"),
    (r"(?i)\b(rank )\d+(?=\]|: | (?:failed|exited|died|crashed|terminated|timed out)\b)", r"\1<n>"),
    (r"==\d+==|(?<=: )\s*\d+(?= (?:Killed|Segmentation|Aborted))|(?<=' )\(\d+\)(?= panicked)", "<pid>"),
    (r"(\.[A-Za-z]\w{0,5}|Makefile|Dockerfile)(?::\d+(?::\d+)?|:\[\d+,\d+\])", r"\1:<line>"),
    (rf"({_SOURCE_FILE})\(\d+(?:, ?\d+)?\)|(\.[A-Za-z]\w{{0,5}})\(\d+(?:, ?\d+)?\)(?= ?:)", r"\1\2:<line>"),
    (r"\bline \d+|(?<=: )\d+:\d+(?= (?:error|warning))", "<line>"),
    (r"(<line>[,:]? )col(?:umn)? \d+", r"\1<line>"),
    (r"\b(?:\d+[hm])*\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|mins?|minutes?)\b", "<duration>"),
    (r"\b\d+(?:\.\d+)? ?[KMGT]i?B\b|(?<=allocate )\d+ bytes", "<size>"),
)
_IDENTIFIERS = re.compile(r"(?<!\d\.)\b(?:(?:i-)?(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{12,}|\d{10,})\b(?!\.\d)")
_PLAIN_VALUE = r"(?:True|False|None|0|1|\[\]|\{\}|''|tensor\((?:True|False)\)|np\.(?:True|False)_)"
_VAGUE = re.compile(
    rf"""(?:[\w.]*(?:Error|Exception|Failure|Failed|StopIteration):?\ ?)?(?:
        | assert\ (?:not\ )?{_PLAIN_VALUE}(?:\ (?:==|!=|is|is\ not)\ {_PLAIN_VALUE})?
        | {_PLAIN_VALUE}\ (?:is\ not\ (?:true|false)|!=\ {_PLAIN_VALUE}) | unexpectedly\ None
        | DID\ NOT\ (?:RAISE|WARN).* | \w+\ not\ (?:raised|triggered).*
        | (?:Tensor-likes|Scalars|Arrays|Items)\ are\ not\ [\w -]+!? | Not\ equal\ to\ tolerance\ \S+\ \S+
        | Expected:?(?:\s(?:True|False)(?:\sGot:\s(?:True|False))?)?
        | (?i:expected:?\ ?[<\[](?:true|false)[>\]]\ but\ (?:was|found):?\ ?[<\[](?:true|false)[>\]])
        | (?i:(?:(?:test|assertion)\ )?(?:failed|failure|error)|timeout|(?:contains\ )?\d+\ failed\ \w+)\.?
        | expect\(received\)[\w.]+\(\w*\)(?:\ //.*)?
    )(?:\ at\ \S+:\d+)?""",
    re.VERBOSE,
)


def signature(message: str, within: str = "") -> str:
    """The message without what changes on every run, such as addresses. It may be one line `within` a longer one."""
    whole = within or message
    text = re.sub(r"\\+", "/", " ".join(without_escapes(message).split()))
    text = re.sub(r"\b[A-Z]:/\S*?(?=/Temp/)|(?<!\S)/\S*?(?=/_temp/)", "", text)
    for pattern, replacement in _ALWAYS_CHANGING:
        text = pattern.sub(replacement, text)
    # An assertion with a message of its own has the comparison on a later line.
    if not (_COMPARISON.match(whole) or _COMPARISON.match(message)):
        if TIME.search(text) and not _OTHER_COMPARISON.search(whole):
            text = TIME.sub("<time>", text)
        for pattern, replacement in _CHANGING_UNLESS_COMPARED:
            text = pattern.sub(replacement, text)
    text = _TEMPORARY.sub(_temporary, text)
    # In an assertion, a hash or a long number is what was being compared.
    return text if _ASSERTION.search(whole) else _IDENTIFIERS.sub("<id>", text)


def is_vague(message: str) -> bool:
    """Whether any number of unrelated statements could fail with this very message."""
    return bool(_VAGUE.fullmatch(message))


def _temporary(path: re.Match[str]) -> str:
    """Only the file's name is kept, since a temporary folder's can be anything."""
    folders, _, name = path[1].rstrip("/").rpartition("/")
    if not folders and "." not in name:
        return "<tmp>"
    return "<tmp>/" + _RANDOM_NAME.sub("*", re.sub(r"^(test_\w*?)\d+$", r"\1", name))


def headline(lines: Iterable[str]) -> str:
    """A message's first line, with the next ones where it only introduces them."""
    kept: list[str] = []
    for line in filter(None, map(str.strip, lines)):
        kept.append(line)
        if len(kept) == 3 or not _UNFINISHED.search(line):
            break
    return shortened(" ".join(kept))


def whole_message(lines: Iterable[str]) -> str:
    return shortened("\n".join(filter(None, map(str.strip, lines))), MAX_WHOLE_MESSAGE)


def shortened(message: str, limit: int = MAX_MESSAGE) -> str:
    """At most about `limit` characters. A digest stands for the rest, so that long messages stay distinct."""
    if len(message) <= limit:
        return message
    kept = message[:limit].rsplit(" ", 1)[0]
    rest = re.sub(r"0x[0-9a-f]+|/tmp/\S+", "", message[len(kept) : 10 * limit])
    return f"{kept} [… {hashlib.sha256(rest.encode(errors='replace')).hexdigest()[:8]}]"
