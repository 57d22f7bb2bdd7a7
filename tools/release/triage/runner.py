"""One run of the test command in a checkout, carried on past any test that crashes or hangs."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .commands import JUNIT, TESTS, Checkout, Ending, execute
from .evidence import TIMED_OUT
from .hangs import place_of_hang
from .options import TriageSettings
from .reading import Case, Outcome, Symptom, ids
from .sources import Node, Sources

_MOST_CRASHES = 10
_MOST_TIMEOUTS = 2
_NAME_EACH_TEST = ("-o", "verbosity_test_cases=1")
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd) |--(?:chdir|directory)\b")


@dataclass(frozen=True)
class Execution:
    cases: tuple[Case, ...]
    ending: Ending
    """Of the last start of the command. It is not whole if some tests were never reached."""
    crash: str = ""
    """A crash that no test could be blamed for."""


@dataclass(frozen=True)
class Runner:
    settings: TriageSettings
    checkout: Checkout
    sources: Sources
    log: Path
    progress: Callable[[str], None]

    @property
    def can_select(self) -> bool:
        return TESTS in self._rerun_command

    def run_all(self) -> Execution:
        return self._run(self.settings.command, ())

    def run_some(self, tests: Sequence[str]) -> Execution:
        """An id starts from pytest's rootdir, and the command may start there or at the top of the repository."""
        spellings = [[self._from_the_top(test) for test in tests], [self._from_rootdir(test) for test in tests]]
        if _CHANGES_FOLDER.search(self._rerun_command):
            spellings.reverse()
        execution = self._run(self._rerun_command, spellings[0])
        if not execution.cases and self.can_select and spellings[0] != spellings[1] and not execution.ending.timed_out:
            return self._run(self._rerun_command, spellings[1])
        return execution

    def identity(self, test: str) -> Node | str:
        """Equal for a test's ids under any rootdir."""
        return self.sources.node(test) or test

    def _run(self, command: str, selection: Sequence[str]) -> Execution:
        """pytest writes no report when it dies, so it is started again without the test that it died in."""
        options: list[str] = []
        if self.settings.timeout:
            options = [*_NAME_EACH_TEST, "-o", f"faulthandler_timeout={self.settings.timeout / 2}"]
        ending = self._execute(command, selection, options)
        if not options and _may_have_died(command, ending):
            options, first = list(_NAME_EACH_TEST), ending
            ending = self._execute(command, selection, options)
            if ending.reported:
                return Execution(self._relative(ending.report.tests), ending, _describe_unrepeated(first))
        blamed: dict[str, Case] = {}
        timeouts = 0
        while not ending.reported and (nodes := [each for each in ending.output.unfinished if each not in blamed]):
            blamed |= {node: _unfinished_case(node, ending, self.sources) for node in nodes}
            timeouts += ending.timed_out
            if len(blamed) > _MOST_CRASHES or timeouts > _MOST_TIMEOUTS:
                break
            if selection and set(map(self.identity, map(ids.from_node, selection))) <= self._identities(blamed):
                break
            self.progress(f"{nodes[0]} {'hung' if ending.timed_out else 'crashed'}. Running the tests without it")
            options += [f"--deselect={prefix}" for node in nodes for prefix in self._prefixes(node)]
            ending = self._execute(command, selection, options)
        cases = self._relative((*blamed.values(), *ending.report.tests))
        if ending.reported and (namesakes := self._namesakes(blamed, selection)):
            rest = self.run_some(namesakes) if self.can_select else Execution((), ending)
            missing = "" if rest.cases and not rest.crash else f"{namesakes[0]} could not be run after a crash."
            return Execution((*cases, *rest.cases), ending, missing)
        return Execution(cases, ending)

    def _execute(self, command: str, selection: Sequence[str], options: Sequence[str]) -> Ending:
        rules, timeout = self.settings.rules, self.settings.timeout
        return execute(command, selection, self.checkout, self.log, rules, timeout=timeout, pytest_options=options)

    def _identities(self, blamed: dict[str, Case]) -> set[Node | str]:
        return {self.identity(case.test) for case in blamed.values()}

    def _prefixes(self, printed: str) -> Iterator[str]:
        """pytest prints an id from its working folder, and deselects by one from its rootdir."""
        path, separator, name = ids.without_group(printed).partition("::")
        if file := self.sources.file_at(path):
            parts = file.split("/")
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            yield from (each + separator + name for each in endings if self.sources.file_at(each) in (file, None))
        else:
            yield path + separator + name

    def _namesakes(self, blamed: dict[str, Case], selection: Sequence[str]) -> list[str]:
        """Deselecting `test_a` also leaves out `test_all`."""
        nodes = [node for case in blamed.values() if (node := self.sources.node(case.test)) and not node.parameters]
        if selection:
            others = [node for test in selection if (node := self.sources.node(ids.from_node(test)))]
        else:
            others = [Node(node.path, name) for node in nodes for name in self.sources.tests_in(node.path) or ()]
        hidden = (each for each in others if each not in nodes and any(str(each).startswith(str(n)) for n in nodes))
        return [ids.from_node(str(node)) for node in dict.fromkeys(hidden)]

    def _from_the_top(self, test: str) -> str:
        return str(self.sources.node(test) or test)

    def _from_rootdir(self, test: str) -> str:
        if (node := self.sources.node(test)) is None:
            return test
        above = max(0, len(ids.flat(str(node))) - len(ids.flat(test)))
        return str(replace(node, path="/".join(node.path.split("/")[above:])))

    def _relative(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        """The base is checked out somewhere else, which must not make its messages differ."""

        def relative(text: str) -> str:
            return text.replace(str(self.checkout.folder.resolve()), ".").replace(str(self.checkout.folder), ".")

        def rewritten(case: Case) -> Case:
            symptoms = tuple(each._replace(message=relative(each.message)) for each in case.symptoms)
            return replace(case, message=relative(case.message), symptoms=symptoms)

        return tuple(rewritten(case) if case.message else case for case in cases)

    @property
    def _rerun_command(self) -> str:
        return self.settings.rerun or self.settings.command


def _may_have_died(command: str, ending: Ending) -> bool:
    """Whether a pytest session began, and left no report. Status 4 is its refusal of the command line."""
    is_pytest = "pytest" in command or ending.output.stopped_early
    return JUNIT in command and is_pytest and not ending.reported and ending.status not in (4, 126, 127)


def _describe_unrepeated(ending: Ending) -> str:
    crashed = [case.test for case in ending.output.tests if case.failed and case.message.startswith("Fatal")]
    place = f" in {crashed[-1]}" if crashed else ""
    return f"The command died with status {ending.status}{place}, and did not when it was run again."


def _unfinished_case(node: str, ending: Ending, sources: Sources) -> Case:
    test = ids.from_node(node)
    told = next((case.symptoms[0] for case in ending.output.tests if case.test == test and case.symptoms), None)
    if ending.timed_out:
        symptom = Symptom(TIMED_OUT, place_of_hang(told.frames, sources) if told else ())
    else:
        symptom = told or Symptom(f"The interpreter ended with status {ending.status} during the test.")
    return Case(test, (Outcome.FAILED,), symptom.message, symptoms=(symptom,))
