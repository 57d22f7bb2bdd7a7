"""A log's text as clean lines, a batch at a time, so that memory does not grow with the file."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import compress, count

MAX_LINE = 4000

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z])")
# `gh run view --log` and `cat -v` write the escape character as `^[`, which also starts many regular expressions.
_CARET_COLOUR = re.compile(r"\^\[(?=\[[\d;]*[mK]|\[\d+[A-J]|\[\?\d+[hl]|\(B)")
_CARET_LINK = re.compile(r"\^\[\]8;[^\s^]*(?:\^\[\\|\^G)")
_STAMP = r"\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z"
# The runner stamps every line of output, so lines without a stamp are the rest of its message.
_LONG_ERROR = re.compile(rf"(Z ##\[error\].*)((?:\n(?!{_STAMP}|[^\t\n]*\t[^\t\n]*\t{_STAMP}).*)++)(?=\n)")
_TASKS = ("build", "test", "lint", "typecheck", "check")
_TASK_PREFIX = re.compile(
    rf"""\n(?:
        (?:[@\w./-]++:|[\w.-]++/[\w./-]++\ )(?:{"|".join(_TASKS)})(?:[:-][\w-]+)*:(?:\ |(?=\n))  # Turborepo, pnpm
      | [a-z][\w.-]*[-_]\d++\ ++\|\ ?  # docker compose
    )""",
    re.VERBOSE,
)
_TASK_SIGNS = (*(f"{before}{task}:" for task in _TASKS for before in ": "), "1 | ", "1  ")
_GITHUB_PREFIX = re.compile(r"\n[0-9-]{10}T[0-9:.]{16}Z (?!#[0-9]|\[rank|\d\d[OE][ +])")  # The usual case, for speed.
_PREFIXES = re.compile(
    r"""\n\ufeff?(?:
        \[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*+(?:Z|[+-]\d\d:?\d\d)?\]?(?:\ \d\d[OE][ +]|\ |(?=\n))
      | \[?\d\d:\d\d:\d\d[.\d]*+\]?\  # Jenkins
      | [^\t\n]{1,200}+\t[^\t\n]{1,200}+\t\ufeff?\d{4}-\d\d-\d\dT[\d:.]++Z\ ?  # gh run view --log
      | (?=\#\d|\[rank)
    )(?:\#\d+\ \d+\.\d+\ |\[rank\d+\]:\ ?)?  # docker build, torchrun""",
    re.VERBOSE,
)


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)


def batches_of_lines(text: Iterable[str]) -> Iterator[list[str]]:
    """Every line as a terminal would leave it, without its timestamp, and cut at `MAX_LINE`."""
    return map(_clean, _blocks(text))


def lines_between(text: Iterable[str], first: int, last: int) -> list[str]:
    """Some of the same lines, counting from 1. Only the batches that hold them are cleaned."""
    found: list[str] = []
    start = 1
    for block in _blocks(text):
        end = start + block.count("\n")
        if end >= first:
            found += _clean(block)[max(0, first - start) : last + 1 - start]
        if end >= last:
            break
        start = end + 1
    return found


def _blocks(text: Iterable[str]) -> Iterator[str]:
    unfinished, newline = "", ""
    for piece in text:
        newline = newline or ("\r" if "\r" in piece and "\n" not in piece else "\n")
        whole, ended, rest = (unfinished + piece).replace(newline, "\n").rpartition("\n")
        unfinished = rest[: 2 * MAX_LINE]
        if ended:
            yield whole
    if unfinished:
        yield unfinished


def where(*columns: Iterable[object]) -> list[int]:
    """The indices at which any of them is true."""
    return sorted({index for column in columns for index in compress(count(), column)})


def _clean(block: str) -> list[str]:
    block = block.replace("\xa0", " ")
    if "^[" in block:
        block = _CARET_COLOUR.sub("\x1b", _CARET_LINK.sub("", block))
    if "Z ##[error]" in block:
        block = _LONG_ERROR.sub(_marked_as_continued, block)
    block = block.replace("Z \x1b[36;1m", "Z ##[script]")  # GitHub echoes a step's script in cyan.
    block = without_escapes("\n" + block)
    lines = _GITHUB_PREFIX.split(block)[1:]
    if len(lines) != block.count("\n"):
        lines = _PREFIXES.sub("\n", block).split("\n")[1:]
    if any(sign in block for sign in _TASK_SIGNS):
        lines = _TASK_PREFIX.sub("\n", "\n" + "\n".join(lines)).split("\n")[1:]
    if '"Action":"' in block:
        lines = [_from_go_json(line) if line.startswith(('{"Time":', '{"Action":')) else line for line in lines]
    if "\r" in block:
        lines = [line.rstrip().rpartition("\r")[2] for line in lines]
    if max(map(len, lines)) > MAX_LINE:
        lines = [line[:MAX_LINE] for line in lines]
    return list(map(str.rstrip, lines))


def _marked_as_continued(error: re.Match[str]) -> str:
    return error[1] + error[2].replace("\n", "\n##[continued]")


def _from_go_json(line: str) -> str:
    """What `go test -json` would have printed without the flag."""
    try:
        return str(json.loads(line).get("Output", "")).partition("\n")[0]
    except (ValueError, RecursionError):
        return line
