"""Where a test failed and all that it said, from a traceback in any of pytest's styles, Python's own or a doctest's."""

import re
from collections import Counter, deque
from collections.abc import Iterable

from .children import LAST_LINES, is_worth_keeping, with_stderr
from .findings import Cause, Frame, Symptom
from .signatures import EXCEPTION, MAX_MESSAGE, headline, shortened, whole_message

MAX_FRAMES = 30
MAX_LINES = 200
SUBTESTS_FAILED = re.compile(r"contains \d+ failed subtests?")

_PYTEST_PLACE = re.compile(r"(\S[^:]*(?::[\\/][^:]*)?):(\d+):(?: (in \S+)| [\w.]+)?$")
_PYTHON_PLACE = re.compile(r' *File "(.+)", line (\d+),? in ')
_STACK_PLACE = re.compile(r"\s*(?:at|\u276f) (?:.*[ (])?([^\s()]+\.\w+):(?:line )?(\d+)(?::\d+)?\)?$")
_MESSAGE_PLACE = re.compile(r"(?<![\w./-])([\w./-]+\.(?:go|rs|c|cc|cpp|cxx|cu|h|hpp|java|kt)):(\d+)")
_RUNNERS_FILE = re.compile(
    r"^<frozen |[\\/](?:_pytest|pluggy|xdist|unittest|importlib|node_modules)[\\/]|-packages[\\/].*testing[\\/]"
    r"|-packages[\\/]pytest|[\\/]bin[\\/]pytest$|[\\/](?:runpy|doctest|contextlib)\.py$"
)
_MOCK_FILE = re.compile(r"[\\/]unittest[\\/]mock\.py$")
_MOCK_RAISES = ("raise effect", "raise result")
_RUNNERS_CALL = re.compile(r"at (?:org\.(?:junit|testng|gradle|apache\.maven)|junit|java|jdk|sun)\.|\bnode:")
_STACK_OR_CODE = re.compile(
    r"\s*(?:at \S.*[\d)>]$|\.\.\. \d+ more|>? *\d* ?\| |\u276f |note: run with|=== |--- [A-Z]+: )"
)
_EXAMPLE = re.compile(r"(?:\d{3,}|\?\?\?) +(>>> .*)")
_EXAMPLE_FAILED = ("Expected", "UNEXPECTED EXCEPTION", "Differences (")
_GROUP_MARGIN = re.compile(r" *[|+](?: |$)")
_CHAINED = ("During handling of", "The above exception")


class Traceback:
    """Reads one failure's report, a line at a time.

    `lines` and `cause` are of the last exception in a chain. The symptom holds all of them.
    """

    def __init__(self, cause: Cause, phase: str = "", subtest: str = "") -> None:
        self.cause = cause
        self.lines: list[str] = []
        self._phase, self._subtest = phase, subtest
        self._earlier: list[str] = []
        self._frames: list[Frame] = []
        self._stderr: list[str] = []
        self._state = "start"
        self._in_group = False
        self._listing: Counter[str] = Counter()  # The function's source so far, which pytest's long style prints.
        self._marked: tuple[str, int | None] | None = None  # A statement whose place is still to come.
        self._unfinished = False  # Whether the last frame's statement is still to come.

    @property
    def headline(self) -> str:
        if self._frames and self._frames[-1].statement.startswith(">>> "):
            return shortened(" ".join([self._frames[-1].statement, *map(str.strip, self.lines)]))
        return headline(self.lines)

    def symptom(self, stated: str = "") -> Symptom:
        """`stated` is what the runner said elsewhere, for a report that holds no exception."""
        message = whole_message([*self.lines, *self._earlier]) or stated
        frames = outermost_and_innermost([frame for frame in self._frames if not _only_passes_on(frame)])
        symptom = Symptom(message, frames, self._phase, self._subtest, partial=bool(stated) and not self.lines)
        return with_stderr(symptom, self._stderr)

    def feed_stderr(self, line: str) -> None:
        if is_worth_keeping(line):
            self._stderr.append(line)
            del self._stderr[:-LAST_LINES]

    def feed(self, line: str, number: int) -> None:
        self._in_group |= "+ Exception Group Traceback" in line
        if self._in_group and (margin := _GROUP_MARGIN.match(line)):
            line = line[margin.end() :].removeprefix("Exception Group ")
        if not line.strip():
            return
        if self._state == "example":
            self._in_example(line)
        elif line.startswith("E ") or line == "E":
            self._in_exception(line, number)
        elif line.startswith(_CHAINED):
            self._state = "between"
        elif line.startswith("Traceback (most") and (self._state != "raised" or self._in_group):
            self._state = "frames"
        elif self._state == "frames":
            self._in_frames(line, number)
        elif self._state == "raised":
            self._add(line)
        elif self._marked and self._marked[0].startswith(">>> ") and line.startswith(_EXAMPLE_FAILED):
            self._begin(line, line, number, "example")
        elif self._state == "start" and line.startswith(("[XPASS", "worker '", "Unexpected success", "Expected")):
            self._begin(line, line, number, "raised")
        else:
            if self._state == "marked":
                self._state = "between"
            self._in_source(line)

    def _in_exception(self, line: str, number: int) -> None:
        text = line[1:].strip()
        if self._state != "marked" or (EXCEPTION.match(text) and self.lines[0].startswith("File ")):
            self._begin(text, line, number, "marked")
        else:
            self._add(text)

    def _in_frames(self, line: str, number: int) -> None:
        if place := _PYTHON_PLACE.match(line):
            self._enter(Frame(place[1], int(place[2])))
        elif line.startswith(" "):
            self._complete(line)
        else:
            self._begin(line, line, number, "raised")

    def _in_example(self, line: str) -> None:
        if line.endswith((": DocTestFailure", ": UnexpectedException")):
            self._state = "between"
            self._in_source(line)
        elif not line.startswith("  File "):
            self._add(line)

    def _in_source(self, line: str) -> None:
        if line.startswith(" "):
            self._complete(line)
            self._listing[line.strip()] += 1
        elif line.startswith("> "):
            statement = line[1:].strip()
            self._marked = statement, self._listing[statement]
        elif example := _EXAMPLE.match(line):
            self._marked = example[1], None
        elif place := _PYTEST_PLACE.match(line):
            self._enter(Frame(place[1], int(place[2]), *(self._marked or ())))
            self._unfinished &= bool(place[3])
            self._listing, self._marked = Counter(), None

    def _enter(self, frame: Frame) -> None:
        self._unfinished = not _RUNNERS_FILE.search(frame.path) or bool(_MOCK_FILE.search(frame.path))
        if self._unfinished:
            self._frames.append(frame)
            del self._frames[MAX_FRAMES:-MAX_FRAMES]

    def _complete(self, statement: str) -> None:
        if self._unfinished:
            self._frames[-1] = self._frames[-1]._replace(statement=statement.strip())
        self._unfinished = False

    def _begin(self, text: str, line: str, number: int, state: str) -> None:
        self._earlier = [*self.lines, *self._earlier][:MAX_LINES]
        self.lines, self.cause, self._state = [text], Cause(number, line[:MAX_MESSAGE]), state
        self._unfinished = False

    def _add(self, text: str) -> None:
        # A long diff is mostly of what is equal, so its differences get more room.
        limit = 2 * MAX_LINES if text.startswith(("+ ", "- ")) else MAX_LINES
        if len(self.lines) < limit and text.strip("-=+ "):
            self.lines.append(text)


class FaultDump:
    """Reads the stack that Python's faulthandler prints when the interpreter dies, which has the last call first."""

    def __init__(self) -> None:
        self.test: tuple[str, str] | None = None  # The file and name of the outermost function that is a test.
        self._frames: deque[Frame] = deque(maxlen=MAX_FRAMES)
        self._ended = False

    @property
    def frames(self) -> tuple[Frame, ...]:
        return tuple(self._frames)

    def feed(self, line: str) -> None:
        if line.startswith(("Thread 0x", "Current thread 0x", "Stack (most")):
            self._ended = self.test is not None
            if not self._ended:
                self._frames.clear()
        elif not self._ended and (place := _PYTHON_PLACE.match(line)) and not _RUNNERS_FILE.search(place[1]):
            self._frames.appendleft(Frame(place[1], int(place[2])))
            if (function := line[place.end() :]).startswith("test"):
                self.test = place[1], function


def _only_passes_on(frame: Frame) -> bool:
    """Of a mock's frames, only the one that raises its `side_effect` says anything about the failure."""
    return bool(_MOCK_FILE.search(frame.path)) and frame.statement not in _MOCK_RAISES


def outermost_and_innermost(frames: list[Frame]) -> tuple[Frame, ...]:
    if len(frames) <= MAX_FRAMES:
        return tuple(frames)
    return (*frames[: MAX_FRAMES // 2], *frames[-MAX_FRAMES // 2 :])


def stack_in(lines: Iterable[str]) -> tuple[Frame, ...]:
    """The frames of a Java, JavaScript or .NET stack, without the test runner's own."""
    places = (_STACK_PLACE.match(line) for line in lines if not _RUNNERS_CALL.search(line))
    frames = [Frame(place[1], int(place[2])) for place in places if place and not _RUNNERS_FILE.search(place[1])]
    return outermost_and_innermost(frames[::-1])


def without_stack(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if not _STACK_OR_CODE.match(line)]


def places_in(message: str) -> tuple[Frame, ...]:
    """Go, Rust and GoogleTest name the failed statement's place in the message itself."""
    return outermost_and_innermost([Frame(path, int(line)) for path, line in _MESSAGE_PLACE.findall(message)])
