"""The pytest plugin that runs tests to order. Fixtures, marks and conftests all stay pytest's business."""

import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Any

import pytest

from . import codspeed
from .calls import NothingTimed
from .channel import Channel
from .clock import Clock
from .garbage import release_hidden, resume_collection
from .imports import OwnCode
from .libraries import ImportLog
from .tracing import Tracer
from .turns import Turns

__tracebackhide__ = True
# What a project's `addopts` may ask for that would spread, trace, skip or cut short the run.
_OVERRULED: dict[str, object] = {
    "numprocesses": 0,
    "dist": "no",
    "cov_source": [],
    "benchmark_skip": False,
    "benchmark_disable": False,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_autosave": None,
    "benchmark_save": None,
    "benchmark_json": None,
    "codspeed": False,
    "maxfail": 0,
    "reruns": 0,
    "timeout": 0,
    "usepdb": False,
}


class Plugin:
    def __init__(
        self,
        channel: Channel,
        own_code: OwnCode,
        import_log: ImportLog,
        meter: Callable[[], Clock],
        tracer: Tracer | None,
    ) -> None:
        self._channel, self._own_code, self._import_log = channel, own_code, import_log
        self._meter, self._tracer = meter, tracer
        self._observers = [import_log.paused, tracer.timing] if tracer else [import_log.paused]
        self._errors: dict[str, str] = {}
        self._reports: list[pytest.TestReport] = []
        self._turns = Turns(channel, meter, self._observers, watch=False)
        self._nothing_timed = ""
        self._seed = 0
        self._root = Path.cwd()

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, None, None]:
        _overrule(early_config.known_args_namespace)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        _overrule(config.option)
        return (yield)

    def pytest_configure(self, config: pytest.Config) -> None:
        from pytest_benchmark.fixture import BenchmarkFixture

        config.addinivalue_line("markers", "multiprocess: the benchmark works in other processes or threads.")
        config.pluginmanager.register(codspeed)
        fixture: Any = BenchmarkFixture
        fixture._raw = lambda *args, **kwargs: self._turns.plain(*args, **kwargs)
        fixture._raw_pedantic = lambda *args, **kwargs: self._turns.pedantic(*args, **kwargs)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._errors[report.nodeid] = report.longreprtext

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        random.seed(self._seed)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(self._seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self._seed)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None, None, None]:
        if codspeed.is_only_marked(item):
            item.obj = codspeed.in_turns(item.obj, self._turns)
        try:
            return (yield)
        except NothingTimed as error:
            self._nothing_timed = str(error)
            raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        benchmarks = (item for item in session.items if codspeed.uses_fixture(item) or codspeed.is_only_marked(item))
        items = _by_stable_id(benchmarks, [str(self._root), self._own_code.folder])
        resume_collection()
        order = self._channel.answer(
            "collected",
            benchmarks={name: item.get_closest_marker("multiprocess") is not None for name, item in items.items()},
            errors=self._errors,
            imports=self._import_log.take(),
        )
        while order["order"] == "begin":
            self._reports, self._nothing_timed, self._seed = [], "", order["seed"]
            self._turns = Turns(self._channel, self._meter, self._observers, order["watch"])
            self._run(items[order["id"]], items.get(order["following"]))
            outcome, message = self._outcome()
            order = self._channel.answer(
                "finished",
                outcome=outcome,
                message=message,
                parallel=self._turns.helpers.worked,
                own_code=self._own_code.used or self._turns.helpers.children_worked,
                foreign=self._own_code.foreign,
                imports=self._import_log.take(),
                findings=self._turns.findings,
            )
        return True

    def _run(self, item: pytest.Item, following: pytest.Item | None) -> None:
        if self._tracer:
            self._tracer.begin_benchmark()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        if self._tracer:
            self._tracer.end_benchmark(self._turns.helpers.children_worked)
        if self._turns.hid_fixtures:
            release_hidden()
        self._own_code.check()

    def _outcome(self) -> tuple[str, str]:
        if self._nothing_timed:
            return "idle", self._nothing_timed
        for report in self._reports:
            if report.failed:
                return "failed", report.longreprtext
        for report in self._reports:
            if report.skipped:
                return "skipped", report.longrepr[2] if isinstance(report.longrepr, tuple) else "Expected to fail"
        return ("passed", "") if self._turns.taken else ("skipped", "It never calls `benchmark`")


def _by_stable_id(items: Iterable[pytest.Item], folders: Iterable[str]) -> dict[str, pytest.Item]:
    """A parameter's id may hold a path in this side's folders, or an object's address. No other worker has those."""
    unstable = re.compile("|".join([*(f"{re.escape(folder)}/?" for folder in folders), r" at 0x[0-9a-f]+(?=>)"]))
    found: dict[str, pytest.Item] = {}
    uses: Counter[str] = Counter()
    for item in items:
        name = unstable.sub("", item.nodeid)
        uses[name] += 1
        found[name if uses[name] == 1 else f"{name[:-1]} #{uses[name]}{name[-1]}"] = item
    return found


def _overrule(options: object) -> None:
    for name, value in _OVERRULED.items():
        if hasattr(options, name):
            setattr(options, name, value)
