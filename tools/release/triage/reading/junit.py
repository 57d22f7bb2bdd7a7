"""JUnit XML as each tool writes it. Test cases are counted, since the totals that suites state are often wrong."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from xml.parsers import expat

from ...errors import ReleaseError
from . import ids
from .children import is_bare_exit, with_stderr
from .findings import MAX_SYMPTOMS, Case, Cause, Failure, Findings, Kind, Outcome, Symptom
from .lines import without_escapes
from .rules import Rulebook
from .runners.tally import MAX_TRIES
from .signatures import EXCEPTION, headline, shortened, whole_message
from .tracebacks import SUBTESTS_FAILED, Traceback, places_in, stack_in, without_stack

MAX_BYTES = 256 << 20
MAX_TAG = 16 << 20
MAX_DEPTH = 100

_MAX_TEXT = 100_000
_PASSED = (Outcome.PASSED,)
_FINAL = ("failure", "error")
_RETRIED = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
_NOT_RUN = ("disabled", "notrun", "skipped", "suppressed", "ignored", "pending")
# Tools write these into reports although XML forbids them.
_FORBIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\ufffe\uffff]|&#(?:x0*(?:1[0-9a-fA-F]|[0-8bcefBCEF])|0*(?:[0-8]|1[124-9]|2\d|3[01]));"
)
_SAYS_NOTHING = re.compile(r"(?i)(?:|failed|failure|error|(?:test|collection) failure|(?:build|runtime) error)\.?")
_QUOTES_THE_REPORT = re.compile(r"^self = |^file .+, line \d+\n|: (?:DocTestFailure|UnexpectedException)$")
_PHASE = re.compile(r'(?s)^failed on (setup|teardown) with "(.*?)"?$')
_SHORTENED = re.compile(r"\n\[[^\n]*; full report in element text\]$")
_A_SECOND_OR_MORE = re.compile(r"[1-9][0-9]{0,6}(?:\.[0-9]*)?|[1-9][0-9]{0,2},[0-9]{3}\.[0-9]+")  # Maven has the comma.
_ONLY_EXIT_CODE = re.compile(r"exited with error code \d+")


class NotJUnit(ReleaseError):
    """Well-formed XML of another kind."""


@dataclass
class _Element:
    """A failure, or a stream of output."""

    tag: str
    attributes: dict[str, str]
    line: int
    text: str = ""


@dataclass
class _Open:
    attributes: dict[str, str]
    line: int
    children: list[_Element] = field(default_factory=list)


def read_junit(text: Iterable[str], name: str, rulebook: Rulebook) -> Findings:
    report = _Report(name, rulebook)
    parser, fed, held = report.parser, 0, ""
    try:
        for piece in text:
            piece = held + piece if fed else piece.lstrip()
            cut = piece.rfind("&", -8)  # A reference may straddle two pieces.
            piece, held = (piece[:cut], piece[cut:]) if cut >= 0 else (piece, "")
            data = _FORBIDDEN.sub(_allowed, piece).replace("\x1b", "\u241b").encode(errors="replace")
            parser.Parse(data, False)
            fed += len(data)
            if fed - parser.CurrentByteIndex > MAX_TAG:
                raise ReleaseError(f"{name} has a tag of over {MAX_TAG >> 20} MB. Shorten the tests' messages.")
        parser.Parse(held.encode(), True)
    except expat.ExpatError as error:
        raise ReleaseError(
            f"{name} is truncated or is not well-formed XML ({error}). Download or generate it again."
        ) from error
    return report.findings()


def _allowed(forbidden: re.Match[str]) -> str:
    return "\x1b" if forbidden[0].lower() in ("&#27;", "&#x1b;") else ""


class _Report:
    def __init__(self, name: str, rulebook: Rulebook) -> None:
        self._name, self._rulebook = name, rulebook
        self._cases: dict[str, Case] = {}
        self._causes: dict[str, Cause] = {}
        self._failures: list[tuple[Failure, int]] = []
        self._slow: list[tuple[str, float]] = []
        self._in_suite: set[str] = set()
        self._suites: list[str] = []
        self._depth = 0
        self._case: _Open | None = None
        self._element: _Element | None = None
        self._pytest = self._stopped = False
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text
        self.parser.EntityDeclHandler = self._refuse_entity

    def findings(self) -> Findings:
        causes = [cause for test, cause in self._causes.items() if self._cases[test].failed]
        causes += [Cause(line, failure.message) for failure, line in self._failures]
        failures = tuple(failure for failure, _ in self._failures)
        cause = next(iter(causes), None)
        return Findings(tuple(self._cases.values()), failures, cause, self._stopped, slow=tuple(self._slow))

    def _refuse_entity(self, *_declaration: object) -> None:
        raise ReleaseError(f"{self._name} declares XML entities, which can expand without limit. Remove its DOCTYPE.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, line = tag.rpartition(":")[2], self.parser.CurrentLineNumber
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ReleaseError(f"{self._name} nests elements more than {MAX_DEPTH} deep. Generate it again, flatter.")
        if self._depth == 1 and tag not in ("testsuites", "testsuite", "testcase"):
            raise NotJUnit(f"{self._name} is XML but not JUnit: it starts with <{tag}>. Give a JUnit report or a log.")
        if tag in ("testsuites", "testsuite"):
            self._suites.append(attributes.get("name", ""))
            self._pytest = not {"pytest", "pytest tests"}.isdisjoint(self._suites)
            self._in_suite = set()
        elif tag == "testcase":
            self._case = _Open(attributes, line)
        elif self._element is None and tag in (*_FINAL, *_RETRIED, "skipped", "system-out", "system-err"):
            self._element = _Element(tag, attributes, line)

    def _text(self, text: str) -> None:
        if self._element:
            self._element.text = (self._element.text + text)[-_MAX_TEXT:]

    def _end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        self._depth -= 1
        if (element := self._element) and element.tag == tag:
            self._element = None
            if self._case:
                if len(self._case.children) <= MAX_SYMPTOMS + MAX_TRIES:
                    self._case.children.append(element)
            elif tag in _FINAL:
                message = _message(element)
                self._failures.append((Failure(message, self._kind(message)), element.line))
        elif tag == "testcase" and self._case:
            self._add(self._case)
            self._case = None
        elif tag in ("testsuites", "testsuite"):
            self._suites.pop()

    def _add(self, found: _Open) -> None:
        attributes, name = found.attributes, found.attributes.get("name", "")
        if not name and not found.children:
            self._stopped = True  # What pytest leaves of the test that it was interrupted in.
            return
        holder = attributes.get("classname", "" if self._pytest or not self._suites else self._suites[-1])
        test = ids.from_junit(holder, name, pytest=self._pytest)
        if seconds := _A_SECOND_OR_MORE.fullmatch(attributes.get("time", "")):
            self._slow.append((test, float(seconds[0].replace(",", ""))))
        if not found.children and test not in self._cases and attributes.keys().isdisjoint(("status", "result")):
            self._cases[test] = Case(test, _PASSED)  # Nearly every case is such a one.
            self._in_suite.add(test)
            return
        final = [child for child in found.children if child.tag in _FINAL]
        retried = [child for child in found.children if child.tag in _RETRIED]
        outcome = Outcome.FAILED if final else _outcome(found)
        case = Case(test, (*[Outcome.FAILED] * len(retried), outcome))
        if Outcome.FAILED in case.tries:
            message = next(filter(None, map(_message, [*final, *retried])), "") or _last_output(found)
            symptoms = _symptoms(final or retried[-1:], message)
            if any(is_bare_exit(each.message) for each in symptoms):
                symptoms = tuple(with_stderr(each, _stderr(found)) for each in symptoms)
            case = replace(case, message=message, kind=self._kind(message), symptoms=symptoms)
            self._causes.setdefault(test, Cause(final[0].line if final else found.line, message or test))
            self._stopped |= self._pytest and not holder  # An error in collection, after which nothing runs.
        if earlier := self._cases.get(test):
            case = _repeated(earlier, case, rerun=self._pytest and test in self._in_suite)
        self._cases[test] = case
        self._in_suite.add(test)

    def _kind(self, message: str) -> Kind:
        return Kind.GENERIC if _ONLY_EXIT_CODE.fullmatch(message) else self._rulebook.kind_of_test(message)


def _outcome(case: _Open) -> Outcome:
    """Of a case with no failure element."""
    status = case.attributes.get("status", "").lower()
    skips = [child.attributes.get("message", "") for child in case.children if child.tag == "skipped"]
    # CTest counts a test that it could not start as failed, yet writes it as skipped.
    if status in ("fail", "failed", "error") or any(
        skip.startswith(("Unable to find", "Required Files")) for skip in skips
    ):
        return Outcome.FAILED
    return (
        Outcome.SKIPPED if skips or status in _NOT_RUN or case.attributes.get("result") in _NOT_RUN else Outcome.PASSED
    )


def _repeated(earlier: Case, later: Case, *, rerun: bool) -> Case:
    """pytest-rerunfailures writes a failed try as an empty case. Elsewhere one name can be several tests."""
    if rerun and earlier.outcome is Outcome.PASSED:
        kind = later.kind if later.message else Kind.GENERIC
        return replace(later, tries=(*earlier.tries[:-1][:MAX_TRIES], Outcome.FAILED, *later.tries), kind=kind)
    if earlier.failed and later.failed:
        return replace(earlier, symptoms=(*earlier.symptoms, *later.symptoms)[: MAX_SYMPTOMS + 1])
    return max(earlier, later, key=lambda case: (case.failed, case.flaky, case.outcome is Outcome.PASSED))


def _lines(text: str, *, keep_indent: bool = False) -> list[str]:
    text = without_escapes(text.replace("\u241b", "\x1b").replace("#x1B", "\x1b"))
    return (text if keep_indent else text.strip()).splitlines()


def _stated(element: _Element) -> str:
    """The `message` attribute, without the note that pytest adds where it has shortened that."""
    return _SHORTENED.sub("", "\n".join(_lines(element.attributes.get("message", ""))))


def _message(element: _Element) -> str:
    stated = _PHASE.sub(r"\2", _stated(element))
    if re.match(r"(?:\S+:\d+|unknown file)\n", stated):  # GoogleTest
        return shortened(" ".join([line.strip() for line in stated.splitlines() if line.strip()][:6]))
    kind = element.attributes.get("type", "")
    if not _SAYS_NOTHING.fullmatch(stated) and not _QUOTES_THE_REPORT.search(stated):
        message = headline(stated.splitlines())
        return f"{kind}: {message}" if EXCEPTION.match(kind) and not message.startswith(kind) else message
    lines = [line for line in _lines(element.text) if line.strip()]
    report = Traceback(Cause(0, ""))
    for line in lines:
        report.feed(line, 0)
    said = [line.strip() for line in lines if not line.lstrip().startswith(("at ", "note: run with", "=== ", "--- "))]
    return report.headline or shortened(" ".join(said[:3])) or (kind if EXCEPTION.match(kind) else "")


def _symptoms(elements: list[_Element], message: str) -> tuple[Symptom, ...]:
    symptoms = [_symptom(element) for element in elements[: MAX_SYMPTOMS + 1]]
    if len(symptoms) > 1:
        return tuple(each for each in symptoms if not SUBTESTS_FAILED.fullmatch(each.message))
    if symptoms and not _SAYS_NOTHING.fullmatch(symptoms[0].message):
        return tuple(symptoms)
    return (Symptom(message, places_in(message), partial=True),)


def _symptom(element: _Element) -> Symptom:
    stated, phase = _stated(element), ""
    if outside := _PHASE.match(stated):
        phase, stated = outside.groups()
    lines = _lines(element.text, keep_indent=True)
    report = Traceback(Cause(0, ""), phase)
    for line in lines:
        report.feed(line.rstrip(), 0)
    if (symptom := report.symptom()).frames:
        return symptom._replace(message=symptom.message or whole_message(stated.splitlines()))
    # Most tools put the start of the message in the attribute, and all of it in the text.
    said = without_stack(lines)
    if not _SAYS_NOTHING.fullmatch(stated) and stated.partition("\n")[0] not in "\n".join(said):
        said = [*without_stack(stated.splitlines()), *said]
    kind, message = element.attributes.get("type", ""), whole_message(said)
    if EXCEPTION.match(kind) and not message.startswith(kind):
        message = f"{kind}: {message}"
    return Symptom(message, stack_in(lines) or places_in(message), phase)


def _stderr(case: _Open) -> list[str]:
    """Without the heading that pytest writes even where nothing was printed."""
    texts = (child.text for child in case.children if child.tag == "system-err")
    return [line for text in texts for line in _lines(text, keep_indent=True) if "- Captured Err -" not in line]


def _last_output(case: _Open) -> str:
    """CTest's only account of a failure is what the test printed."""
    lines = [line for child in case.children if child.tag == "system-out" for line in _lines(child.text)]
    return headline(lines[-1:])
