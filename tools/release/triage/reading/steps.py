"""A log as the steps of its job, each with the few lines that a rule might match.

Rules are slow and most steps pass, so lines are only set aside here, and judged once it is known which step failed.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import compress

import msgspec

from .findings import Cause
from .scripts import ScriptTracebacks

MAX_SUSPECTS = 10_000
MAX_TEXT = 1000

_MAX_FOLLOWING = 200
_LONG_STEP = 200
_PARAGRAPH = 8
_RUNNER_ENDS_STEP = re.compile(
    r"exit(?:ed with)? code|has timed out|was cancell?ed|shutdown signal|maximum execution|lost communication"
    r"|^Failed to download archive|^Final attempt failed"
)
_STATUS = re.compile(r"^Process completed with exit code (-?\d{1,10})")
_ABOUT_THE_RUN = re.compile(
    r"INTERNALERROR> \w+:|FAIL Required|Jest: .*threshold|ERROR: (?:Coverage|not found|file or directory)"
)
# An action that only fetches something or logs in is often allowed to fail.
_ACTION = re.compile(r"(?!.*(?:download|cache|login|credentials))(?:[\w.-]+/[\w./-]+@\S+$|\./\.github/actions/)")
_DIVIDER = re.compile(r"[-=]{3,} \w+ [-=]{3,}$")
_COMMAND = re.compile(r"::(error|warning|group|endgroup)\b(?: .*?)?::")
# Shell traces, stack frames, quoted source, timings and cache statistics are not what a program had to say.
_OUTPUT = re.compile(
    r"(?!\++ |\[command\]|\$ |Traceback \(most|(?:real|user|sys)\s+\d"
    r"|\s++(?:File \"|at |raise |\d*+ *+\|(?! \w+Error: ))"
    r"|(?:Cache|Compil|Non-c|Average)[\w ()/+-]*  [\d.]+(?: [s%])?$|Stopping sccache)\W*+\w"
)
_QUOTED_SOURCE = re.compile(r'^(( ++)File ".*\n)\2  .*', re.MULTILINE)
_ADVICE = re.compile(r"(?i)\s|https?:|(?:please|see|for more|if|to \w+|you can|make sure|tip|run|try|use)\b")
_SENTENCE = re.compile(r"[A-Z\[]\S* \S+ \S")
_TIDYING = re.compile(r"(?i)upload|teardown|clean.?up|\bzip |^cat |chown|docker (?:stop|kill|rm|system prune)")
_COMPILER_CACHE_LOG = "=================== sccache compilation log"
_AFTER_COMPILER_CACHE_LOG = "=========== If your build fails"
_JOB_ENDS = ("Post job cleanup", "Cleaning up orphan processes")
_COMMANDS = ("##[", "::error", "::warning", "::group", "::endgroup")
MARKERS = (*_COMMANDS, *_JOB_ENDS, _COMPILER_CACHE_LOG, _AFTER_COMPILER_CACHE_LOG)
_QUIET_GROUPS = ("Sccache", "Runner Image", "Operating System", "GITHUB_TOKEN")


class Suspect(msgspec.Struct, gc=False):
    line: int
    text: str
    position: int  # Among the lines of real output, which is how distance is measured.
    previous_line: int
    previous: str
    following: str = ""
    announced: bool = False  # The runner marked it `##[error]`.
    continued: bool = False  # It did so with a message of several lines, whose rest is in `following`.
    stated: bool = False  # A build tool gave it as the reason why it failed, with the details in `following`.
    traceback: str = ""  # The calls that Python listed above it.


@dataclass
class LogStep:
    first_line: int = 0
    last_line: int = 0
    start: int = 0
    end: int = 0
    suspects: deque[Suspect] = field(default_factory=lambda: deque(maxlen=MAX_SUSPECTS))
    exited: bool = False  # The runner said that the step ended badly.
    outlived: bool = False  # A long step came later.
    tidying: bool = False  # By its command, it is of the kind that runs after a failure too.
    is_action: bool = False  # It has `uses`, so it can fail with no exit code.
    status: int = 0
    ran_tests: bool = False
    last_pass: int = 0  # The line at which a test last passed.

    @property
    def long(self) -> bool:
        return self.ran_tests or (self.end - self.start > _LONG_STEP and not self.tidying)

    @property
    def failed(self) -> bool:
        """An action that fails ends on its error. One that goes on afterwards has recovered."""
        recent = (self.suspects[-n] for n in range(1, min(len(self.suspects), 5) + 1))
        return self.exited or any(each.announced and self.end - each.position < 3 for each in recent)

    @property
    def action_failed(self) -> bool:
        """An action fails by announcing an error, and then says no more."""
        last = self.suspects[-1] if self.suspects else None
        return self.is_action and last is not None and last.announced and last.position == self.end

    def holds(self, cause: Cause) -> bool:
        return self.first_line <= cause.line <= self.last_line


class LogSteps:
    """Follows GitHub's markers. A log without any is one step."""

    def __init__(self, screen: Callable[[list[str]], Iterable[int]]) -> None:
        self._screen = screen
        self.failed: list[LogStep] = []
        self.rest = LogStep()  # The steps between the last failed one and the clean-up, as one.
        self.current = LogStep()
        self.finished = False  # The job reached its clean-up, so a failed step would have been marked.
        self.muted = False
        self.header: str | None = None  # Of a `Run` group that has just opened.
        self.position = 0
        self._recent = deque([(0, "")], maxlen=_PARAGRAPH)  # The last lines of output, with their numbers.
        self._waiting: Suspect | None = None
        self._numbers: list[int] = []  # Of the output that is not yet sifted.
        self._lines: list[str] = []
        self._in_cache_log = False  # Outside any group, so that nothing else ends it.
        self._held = 0
        self._tracebacks = ScriptTracebacks()

    def marker(self, number: int, line: str) -> None:
        """Take a line that the runner wrote, or a workflow command that it would have obeyed."""
        if command := _COMMAND.match(line):
            line = f"##[{command[1]}]{line[command.end() :]}"
        name, _, text = line.removeprefix("##[").partition("]")
        if name == "error":
            self.muted = False
            self.current.exited |= bool(_RUNNER_ENDS_STEP.search(text[:MAX_TEXT]))
            if status := _STATUS.search(text[:MAX_TEXT]):
                self.current.status = int(status[1])
            self.sift()
            self.position += 1
            text = text[:MAX_TEXT]
            self.current.suspects.append(Suspect(number, text, self.position, *self._last_words(), announced=True))
            self._recent.append((number, text))
        elif name == "continued":
            self._continue_error(number, text)
        elif name == "group":
            self.muted = text.startswith(_QUIET_GROUPS)
            self.header = text.removeprefix("Run ") if text.startswith("Run ") and not command else None
        elif name == "endgroup":
            self.muted = False
        elif "outcome=failure;conclusion=success" in name:
            self.close(number, tolerated=True)
        elif line.startswith(_JOB_ENDS):
            self.close(number)
            self.finished = True
        elif line.startswith(_COMPILER_CACHE_LOG):
            self._in_cache_log, self.muted = not self.muted, True
        elif line.startswith(_AFTER_COMPILER_CACHE_LOG) and self._in_cache_log:
            self._in_cache_log = self.muted = False

    def state(self, cause: Cause, details: str) -> None:
        """Take a build tool's own account of a failure, in place of the lines that it was read from."""
        self.forget_since(cause.line - 1)
        self.current.suspects.append(Suspect(cause.line, cause.text, self.position, 0, "", details, stated=True))

    def begins(self, number: int, line: str) -> bool:
        """Whether the line after `header` shows it to be a step's, and not a group that a script named `Run tests`."""
        header, self.header = self.header or "", None
        if line.lstrip().startswith((header.strip()[:40], "##[script]", "##[endgroup]", "with:", "env:", "shell:")):
            self.close(number - 1)
            self.muted, self.current.tidying = True, bool(_TIDYING.search(header))
            self.current.is_action = bool(_ACTION.match(header))
        return self.muted

    def output(self, first: int, lines: list[str]) -> None:
        self._numbers += range(first, first + len(lines))
        self._lines += lines

    def sift(self) -> None:
        """Set aside the suspects among the output so far. Many lines at a time are much faster than one."""
        if not self._lines:
            return
        lines = self._lines
        text = "\n".join(lines)
        tracebacks = self._tracebacks.ending_in(self._numbers, text)
        if '  File "' in text:
            lines = _QUOTED_SOURCE.sub(r"\1", text).split("\n")
        is_output = list(map(_OUTPUT.match, lines))
        numbers = [self._recent[-1][0], *compress(self._numbers, is_output)]
        lines = [self._recent[-1][1], *compress(lines, is_output), ""]
        self._numbers, self._lines = [], []
        if len(numbers) == 1:
            return
        if self._waiting:
            self._waiting.following = lines[1][:_MAX_FOLLOWING]
        found = [
            Suspect(
                numbers[at],
                lines[at].lstrip()[:MAX_TEXT],
                self.position + at,
                numbers[at - 1],
                lines[at - 1][:MAX_TEXT],
                lines[at + 1][:_MAX_FOLLOWING],
            )
            for at in (index + 1 for index in self._screen(lines[1:-1]))
        ]
        if tracebacks:
            for suspect in found:
                suspect.traceback = tracebacks.get(suspect.line, "")
        self.current.suspects.extend(found)
        self.position += len(numbers) - 1
        self._recent += ((numbers[at], lines[at][:MAX_TEXT]) for at in range(1, len(numbers))[-_PARAGRAPH:])
        self._waiting = found[-1] if found and not found[-1].following else None

    def forget_since(self, number: int) -> None:
        """Drop what was set aside after that line: it was the output of tests that have reported for themselves."""
        self.sift()
        suspects = self.current.suspects
        kept = []
        while suspects and suspects[-1].line > number:
            suspect = suspects.pop()
            if _ABOUT_THE_RUN.match(suspect.text):
                kept.append(suspect)
        suspects.extend(reversed(kept))
        self._recent.append((0, ""))

    def close(self, number: int, *, tolerated: bool = False) -> None:
        self.sift()
        step = self.current
        step.last_line, step.end = number, self.position
        if step.long and not self.finished:
            for earlier in self.failed:
                earlier.outlived = True
        if step.failed and not tolerated:
            if self._held < MAX_SUSPECTS:
                self.failed.append(step)
                self._held += len(step.suspects) + 10
            self.rest = LogStep(first_line=number)
        elif not tolerated and not self.finished:
            self.rest.suspects.extend(step.suspects)
            self.rest.last_line, self.rest.end = number, self.position
            self.rest.last_pass = max(self.rest.last_pass, step.last_pass)
        self.current = LogStep(first_line=number, start=self.position)
        self._recent.append((0, ""))

    def _continue_error(self, number: int, text: str) -> None:
        error = self.current.suspects[-1] if self.current.suspects else None
        if not (error and error.announced and _OUTPUT.match(text)) or _ADVICE.match(text.lstrip()):
            return
        if _DIVIDER.match(error.text):  # A heading such as `--- stderr ---` is not the error.
            error.line, error.text = number, text.strip()[:MAX_TEXT]
        else:
            error.following = f"{error.following} {text.strip()}"[:_MAX_FOLLOWING]
            error.continued = True

    def _last_words(self) -> tuple[int, str]:
        """The last line, or the sentence before it where a message closes with advice or a list."""
        advised = False
        for number, line in reversed(self._recent):
            if not number:
                break
            if _ADVICE.match(line):
                advised = True
            elif _SENTENCE.match(line):
                return (number, line) if advised else self._recent[-1]
        return self._recent[-1]
