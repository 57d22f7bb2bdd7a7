"""pytest, with its plugins and PyTorch's `run_test.py` around it, and unittest."""

import re
from collections import deque
from typing import ClassVar

from .. import ids
from ..findings import MAX_SYMPTOMS, Cause, Outcome, Symptom
from ..signatures import signature
from ..tracebacks import SUBTESTS_FAILED, FaultDump, Traceback
from .tally import ANY, DIGITS, MAX_FAILING, MAX_TESTS, Reader, Tally

_WORDS = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN"
_OUTCOMES = {"PASSED": Outcome.PASSED, "XPASS": Outcome.PASSED, "SKIPPED": Outcome.SKIPPED, "XFAIL": Outcome.SKIPPED}
_NODE = r"[^\s:\[\"'(]++::[^\s\[]++(?:\[.*?\](?:@\S++)?(?= |$))?"
_SUBTEST = re.compile(r"([^\s\[]+(?:\[.*?\])?) ([(\[].*[)\]])")
_FATAL = re.compile(
    r"Fatal Python error: |Windows fatal exception|Segmentation fault|\++ Timeout \++$"
    r"|The (?:job|action) .*(?:exceeded the maximum execution time|has timed out)"
)
_STILL_RUNNING = re.compile(r"Timeout \(\d+:\d\d:[\d.]+\)!$")
_SLOW = "Timeout"
"""faulthandler also prints the stack of a test that is slow, which may yet pass."""
_MOST_RUNNING = 1000


class Pytest(Reader):
    LINES: ClassVar = {
        "progress": (ANY, rf"({_NODE})(?: <- \S+)?(?: (?:.*? )??(?:\(')?({_WORDS})(?=$| +[\[(]|',)| |$)"),
        "worker": ("[", rf"\[gw\d+\](?: \[ *\d+%\])? ({_WORDS}) (?:\[[\d.]+s\] )?({_NODE})"),
        "late_result": ("PFESXR", rf"({_WORDS})(?: \(.*\))?(?: \[[\d.]+s\])?(?: +\[ *\d+%\])?$"),
        "summary": (
            "PFESXR",
            rf"({_WORDS}|SUBFAIL(?:ED)?(?: ?[(\[].*?[)\]])*) (?:\[[\d.]+s\] )?({_NODE}|\S+\.py)(?: - (.*))?$",
        ),
        "fatal": (ANY, r"(?:[\w./-]++ )?[.FEsxXRu,]*?((?:Fatal Python error: |Windows fatal exception).*)"),
        "banner": ("=", r"==+ (.+) ==+$"),
        "totals": (DIGITS, r"\d+ (?:passed|failed|skipped|errors?|deselected|xfailed)\b.* in [\d.]+s"),
        "section": ("_", r"_+ (ERROR (?:at \w+ of|collecting) )?(?!_ )(.+?) _+$"),
        "captured": ("-", r"--+ (?:Captured|generated xml)"),
        "interrupted": ("!", r"!!+ .* !!+$"),
        "retry": (
            "srRG",
            r"(?:stepcurrent:|run-last-failure: rerun|Retrying single test|Got exit code -?\d+, retrying)",
        ),
        "consistent": ("FT", r"(?:FAILED CONSISTENTLY|The following tests failed consistently): (.+)"),
        "recovered": ("T", r"The following tests failed and then succeeded.*?(\[.*)"),
    }

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._started: int | None = None
        self._running: str | None = None
        self._retrying = self._in_reports = False
        self._hopeless: set[str] = set()
        self._troubled: set[str] = set()  # The nodes whose passes still matter once no more tests are kept.
        self._failed: set[str] = set()  # In this session, as are the next two.
        self._summarised: set[str] = set()
        self._reports: dict[tuple[bool, str], deque[Traceback]] = {}
        self._last_report: Traceback | None = None
        self._described: set[str] = set()
        self._unfinished: dict[str, str] = {}  # pytest's own id for each test that has started and not ended.
        self._crash: tuple[str | None, str, Cause, FaultDump] | None = None

    def progress(self, node: str, word: str | None) -> bool:
        if "." not in node.partition("::")[0]:  # A C++ name.
            return False
        if word == "PASSED" and len(self.tally.tries) >= MAX_TESTS and node not in self._troubled:
            self.tally.incomplete, self.tally.steps.current.last_pass = True, self.tally.line
        elif word:
            if word not in _OUTCOMES and not self.tally.dropped_failures:
                self._troubled.add(node)
            self._result(ids.from_node(node), word)
        elif not self._in_reports and ".py::" in node:
            if self._started is None:  # Under `-q` nothing marks a session, so only the last name can be trusted.
                self._unfinished.clear()
            self._running, self.tally.listener = ids.from_node(node), self._watch
            if len(self._unfinished) < _MOST_RUNNING:
                self._unfinished[self._running] = node
            self._watch(self.tally.text)
        return bool(word)

    def worker(self, word: str, node: str) -> None:
        self._result(ids.from_node(node), word)

    def late_result(self, word: str) -> bool:
        """The result of a test that printed something after its name."""
        if running := self._running:
            self._result(running, word)
        return bool(running)

    def summary(self, word: str, node: str, message: str | None) -> None:
        if self.tally.dropped_failures:
            return
        test, tally = ids.from_node(node), self.tally
        if word in _OUTCOMES:
            if tally.last(test) is not _OUTCOMES[word] and test not in self._failed:
                self._result(test, word)
        elif word == "RERUN":
            if Outcome.FAILED not in (tries := tally.tries.get(test, ())):
                tally.record(test, Outcome.FAILED)
                tally.tries[test] = (Outcome.FAILED, *(tries or [Outcome.PASSED]))
        else:
            if test not in self._failed or tally.last(test) is not Outcome.FAILED:
                self._result(test, "ERROR" if word == "ERROR" else "FAILED")
            reports = self._reports.get((word == "ERROR", _title(node)))
            report = reports.popleft() if reports else None
            self._describe(test, report, message or "")
            if test in self._failed and test not in self._summarised:
                self._summarised.add(test)
                found = report.headline if report else ""
                whole = message and not message.endswith("...") and not found.startswith(message)
                cause = report.cause if report and found and not message else None
                tally.explain(test, (message if whole else found or message) or "", cause)

    def fatal(self, message: str) -> bool:
        """Unless pytest is verbose, only the stack that follows names the test."""
        if (self._started is not None or self._running) and not self._in_reports and self._crash is None:
            self._await_dump(message)
        return False

    def banner(self, title: str) -> bool:
        if title == "test session starts":
            self.finish()
            self._started = self.tally.line
        elif re.search(r" in [\d.]+ ?s", title):
            self.totals()
        else:
            self._in_reports = title in ("FAILURES", "ERRORS")
            self._running = self.tally.listener = None
            self._unfinished.clear()
            if self._in_reports and self._started is None:
                self._started = self.tally.line
        return True

    def totals(self) -> None:
        accounted_for = self._failed or self._reports or not re.search(r"\d (?:failed|error)", self.tally.text)
        if self._started is not None and accounted_for:
            self.tally.steps.forget_since(self._started)
        self.tally.steps.current.ran_tests, self.tally.broke_off = True, False
        self._started = self._running = None
        self._unfinished.clear()
        if self._crash and self._crash[0] is None:  # The session lived on, so it was a worker or a child that died.
            self._crash = None
        self.finish()

    def section(self, error: str | None, title: str) -> bool:
        self._last_report = None
        if self._in_reports and len(self._reports) < MAX_FAILING:
            title, subtest = title.removeprefix("[doctest] "), ""
            if of_subtest := _SUBTEST.fullmatch(title):
                title, subtest = of_subtest.groups()
            phase = next((phase for phase in ("setup", "teardown") if phase in (error or "")), "")
            report = self._last_report = Traceback(self.tally.here(), phase, subtest)
            self._reports.setdefault((bool(error), title), deque(maxlen=2 * MAX_SYMPTOMS)).append(report)
            self.tally.listener = lambda line: report.feed(line, self.tally.line)
        else:
            self.tally.listener = None
        return self._in_reports

    def captured(self) -> None:
        self.tally.listener = None
        if self._in_reports and self._last_report and "Captured stderr" in self.tally.text:
            self.tally.listener = self._last_report.feed_stderr

    def interrupted(self) -> None:
        self.tally.incomplete = True

    def retry(self) -> None:
        self._retrying = True

    def consistent(self, nodes: str) -> None:
        for test in self._named(nodes):
            if self.tally.last(test) is not Outcome.FAILED:
                self.tally.record(test, Outcome.FAILED)
            self.tally.explain(test, "")
            self._hopeless.add(test)

    def recovered(self, nodes: str) -> None:
        for test in self._named(nodes):
            if Outcome.FAILED not in self.tally.tries.get(test, ()):
                self.tally.record(test, Outcome.FAILED)
            if self.tally.last(test) is Outcome.FAILED:
                self.tally.record(test, Outcome.PASSED)

    def finish(self) -> None:
        """Account for reports that no summary line claimed, which is all of them under `-rN`."""
        self._blame_crash()
        self.tally.unfinished += self._unfinished.values()
        if self._started is not None:
            self.tally.incomplete, self.tally.broke_off = True, not (self._summarised or self._reports)
        unexplained = {_title(test): test for test in self._failed - self._summarised}
        failed = {_title(test): test for test in self._failed}
        for (_, title), reports in self._reports.items():
            if reports and (title in unexplained or not self._summarised):
                test = unexplained.get(title, title)
                if title not in unexplained:
                    self.tally.record(test, Outcome.FAILED)
                self.tally.explain(test, reports[0].headline, reports[0].cause)
            for report in reports:
                self._describe(failed.get(title, title), report, "")
        self._started = self._running = self.tally.listener = None
        self._in_reports = False
        self._failed, self._summarised, self._reports = set(), set(), {}
        self._described, self._unfinished = set(), {}

    def _describe(self, test: str, report: Traceback | None, stated: str) -> None:
        """A retry's failures replace the earlier ones. Those of a session on another backend are added."""
        if self._retrying and test not in self._described:
            self.tally.symptoms.pop(test, None)
        self._described.add(test)
        symptom = report.symptom(stated) if report else Symptom(stated, partial=True)
        is_count = SUBTESTS_FAILED.fullmatch(stated) or not (symptom.message or symptom.frames)
        if not (is_count and self.tally.symptoms.get(test) and not symptom.phase):
            self.tally.add_symptom(test, symptom)

    def _result(self, test: str, word: str) -> None:
        tally, outcome = self.tally, _OUTCOMES.get(word, Outcome.FAILED)
        self._unfinished.pop(test, None)
        if self._running:
            self._running = tally.listener = None
        if outcome is Outcome.FAILED:
            if word == "ERROR" and test in tally.tries and len(tally.messages) < MAX_FAILING:
                tally.tries[test] = tally.tries[test][:-1]  # Its teardown failed, in the same try.
            tally.record(test, outcome)
            if test in tally.messages:
                self._failed.add(test)
        elif tally.last(test) is not Outcome.FAILED or self._is_retry(test):
            tally.record(test, outcome)

    def _is_retry(self, test: str) -> bool:
        """A later session may as well be on another Python or backend, where a pass undoes nothing."""
        return test in self._failed or (self._retrying and test not in self._hopeless)

    def _watch(self, line: str) -> None:
        """Blame the running test when the interpreter dies."""
        if self._running and (fatal := _FATAL.search(line)):
            self._await_dump(line[fatal.start() :])
        elif self._running and _STILL_RUNNING.search(line):
            self._await_dump(_SLOW)

    def _await_dump(self, message: str) -> None:
        self._blame_crash()
        self._crash = self._running, message, self.tally.here(), (dump := FaultDump())
        self.tally.listener = dump.feed
        if message != _SLOW:
            self._running = None

    def _blame_crash(self) -> None:
        if self._crash is None:
            return
        (test, message, cause, dump), self._crash = self._crash, None
        if message == _SLOW and test not in self._unfinished:
            return
        if test is None and dump.test:
            path, function = dump.test
            test = ids.from_node(f"{signature(path).removeprefix('<tmp>/').lstrip('/')}::{function}")
        if test and self.tally.last(test) is not Outcome.FAILED:
            self.tally.record(test, Outcome.FAILED, message, cause)
        if test:
            self.tally.symptoms.pop(test, None)
            self.tally.add_symptom(test, Symptom(message, dump.frames))

    def _named(self, nodes: str) -> list[str]:
        """`run_test.py` names tests from the repository's root, and runs pytest in its `test` folder."""
        named = [ids.from_node(node) for node in re.findall(r"'(\S+::.*?)'(?=[,\]])", nodes) or nodes.split()[:1]]
        return [test if test in self.tally.tries else test.removeprefix("test/") for test in named if "::" in test]


def _title(node: str) -> str:
    """How pytest heads a test's report."""
    address, bracket, parameters = ids.without_group(node).partition("[")
    return (".".join(address.split("::")[1:]) or address) + bracket + parameters


class Unittest(Reader):
    LINES: ClassVar = {
        "progress": (" t", r" *+(test\w*+) \(([\w.]+)\) \.\.\. (ok|skipped|expected failure)"),
        "report": ("FEU", r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: ([\w.]+) \(([\w.]+)\) ?(.*)"),
        "totals": ("R", r"Ran \d+ tests? in "),
    }

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._open: tuple[str, Traceback, Cause] | None = None
        self._failed: set[str] = set()
        self._first_report: int | None = None

    def progress(self, name: str, holder: str, result: str) -> None:
        if self.tally.last(test := self._id(name, holder)) is not Outcome.FAILED:
            self.tally.record(test, Outcome.PASSED if result == "ok" else Outcome.SKIPPED)

    def report(self, name: str, holder: str, subtest: str) -> None:
        self._close()
        report = Traceback(self.tally.here(), subtest=subtest)
        self._open = (self._id(name, holder), report, report.cause)
        self._first_report = self._first_report or self.tally.line
        self.tally.listener = lambda line: report.feed(line, self.tally.line)

    def totals(self) -> None:
        if self._first_report:
            self.tally.steps.forget_since(self._first_report)
        self.finish()

    def finish(self) -> None:
        self._close()
        self._failed, self._first_report = set(), None

    def _close(self) -> None:
        if self._open:
            test, report, cause = self._open
            if test not in self._failed:  # Each failing subtest has a report of its own.
                self.tally.record(test, Outcome.FAILED, report.headline, cause)
                if test in self.tally.messages:
                    self._failed.add(test)
            self.tally.add_symptom(test, report.symptom())
            self._open = self.tally.listener = None

    @staticmethod
    def _id(name: str, holder: str) -> str:
        return ids.from_python(holder.removesuffix(f".{name}"), name)
