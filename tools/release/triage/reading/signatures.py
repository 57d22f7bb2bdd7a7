"""A failure's message, and the same message without what changes from run to run."""

import hashlib
import re
from collections.abc import Iterable

from .lines import without_escapes

MAX_MESSAGE = 500

EXCEPTION = re.compile(r"(?:\w+\.)*+(?:[A-Z]\w*)?(?:Error|Exception|Failure|Failed|Interrupt|Expired|Exit)(?::|$)")
_UNFINISHED = re.compile(r":$|^[\w.]+$|^(?:AssertionError: )?assert (?:False|None|not True)$")
_ASSERTION = re.compile(r"assert|expected", re.IGNORECASE)
_TEMPORARY = re.compile(
    r"""(?:(?<![\w.])(?:/private)?(?:/var/folders/[^/\s]+/[^/\s]+/T|(?:/var)?/tmp|/dev/shm)|/_temp|/Temp)/([^\s'":,;)\]]*)"""
)
_RANDOM_NAME = re.compile(
    r"^(?:tmp|pymp-|cc(?=\w{6}\.))[\w-]{4,}|^tmp\.\w+|^pytest-.*|^popen-gw\d+|^pip-[\w-]+|[a-z0-9]{20,}|\d{4,}"
)
_CHANGING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^AssertionError: (?=assert )", ""),
        (r"(cannot import name .* from '[\w.]+') \(.*\)$", r"\1"),
        (r"(?:/home/[\w-]+/(?:[\w-]+/)?_?work|/Users/runner/work|/__w|\b[A-Z]:/a)/[\w.-]+/[\w.-]+/", ""),
        (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<uuid>"),
        (r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*Z?|\b\d\d?:\d\d:\d\d(?:\.\d+)?\b", "<time>"),
        (
            r"\b0x[0-9a-fA-F]{9,}\b|(?:(?<=at )|(?<=address )|(?<=addr=)|(?<=pc[ =])|(?<=\w\+))0x[0-9a-fA-F]+",
            "<address>",
        ),
        (r"(?<=\w)@[0-9a-f]{6,8}\b", "@<address>"),
        (r"\b(?:10|172|192\.168)(?:\.\d{1,3}){2,3}(?=:\d|', \d)", "<host>"),
        (r"(localhost|<host>|\b\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:.]+\]|://[\w.-]+)(:|', )\d{2,5}\b", r"\1\2<port>"),
        (r"(?i)\b(port|pid|tid|thread|goroutine|seed|request.?id)([ =:#]{1,3}|' \()\d+", r"\1\2<n>"),
        (r"(?i)\b(process |rank ?|gw|worker[ -]|cuda:|GPU |Thread-)\d+", r"\1<n>"),
        (r"==\d+==|(?<=: )\s*\d+(?= (?:Killed|Segmentation|Aborted))|(?<=' )\(\d+\)(?= panicked)", "<pid>"),
        (r"(\.[A-Za-z]\w{0,5}|Makefile|Dockerfile)(?::\d+(?::\d+)?|\(\d+(?:, ?\d+)?\)|:\[\d+,\d+\])", r"\1:<line>"),
        (r"\b(line|column|col) \d+|(?<=: )\d+:\d+(?= (?:error|warning))", "<line>"),
        (r"\b(?:\d+[hm])*\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|mins?|minutes?)\b", "<duration>"),
        (r"\b\d+(?:\.\d+)? ?[KMGT]i?B\b|(?<=allocate )\d+ bytes", "<size>"),
        (r"\b\d+\.\d{6,}(?:e[+-]?\d+)?|(?<=actual result )\d+ is [\d.+-]+%", "<measured>"),
    )
]
_IDENTIFIERS = re.compile(r"\b(?:i-)?(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{12,}\b|\b\d{10,}\b")


def signature(message: str) -> str:
    """Equal for two runs of one error, and different for two errors. Pair it with the test's id."""
    text = re.sub(r"\\+", "/", " ".join(without_escapes(message).split()))
    text = re.sub(r"\b[A-Z]:/\S*?(?=/Temp/)|(?<!\S)/\S*?(?=/_temp/)", "", text)
    for pattern, replacement in _CHANGING:
        text = pattern.sub(replacement, text)
    text = _TEMPORARY.sub(_temporary, text)
    # In an assertion, a hash or a long number is what was being compared.
    return text if _ASSERTION.search(text) else _IDENTIFIERS.sub("<id>", text)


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


def shortened(message: str) -> str:
    """At most about `MAX_MESSAGE` characters. A digest stands for the rest, so that long messages stay distinct."""
    if len(message) <= MAX_MESSAGE:
        return message
    kept = message[:MAX_MESSAGE].rsplit(" ", 1)[0]
    rest = re.sub(r"0x[0-9a-f]+|/tmp/\S+|\d+\.\d+", "", message[len(kept) : 4 * MAX_MESSAGE])
    return f"{kept} [… {hashlib.sha256(rest.encode(errors='replace')).hexdigest()[:8]}]"
