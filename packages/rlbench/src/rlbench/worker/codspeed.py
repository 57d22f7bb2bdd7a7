"""Benchmarks as CodSpeed writes them: a whole test under the `benchmark` mark, or the `codspeed_benchmark` fixture."""

import asyncio
import functools
import inspect
from typing import Any

import pytest

from .calls import Function
from .turns import Turns

_FIXTURES = {"benchmark", "codspeed_benchmark"}
__tracebackhide__ = True


def uses_fixture(item: pytest.Item) -> bool:
    return not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))


def is_only_marked(item: pytest.Item) -> bool:
    """A mark with options on a class or module only configures its tests that use the fixture, if it has any."""
    if uses_fixture(item) or not isinstance(item, pytest.Function):
        return False
    marks = item.iter_markers_with_node("benchmark")
    return any(node is item or not mark.kwargs or not _has_fixture_users(node) for node, mark in marks)


@functools.cache
def _has_fixture_users(group: pytest.Collector) -> bool:
    return any(uses_fixture(item) and group in item.listchain() for item in group.session.items)


def in_turns(test: Function, turns: Turns) -> Function:
    """A test that times calls of `test`, with the same fixtures. It is asynchronous if that one is."""

    @functools.wraps(test)
    def timed(**fixtures: object) -> None:
        turns.plain(None, test, **fixtures)

    @functools.wraps(test)
    async def awaited(**fixtures: object) -> None:
        await turns.awaited(test, **fixtures)

    return awaited if inspect.iscoroutinefunction(test) else timed


@pytest.fixture
def codspeed_benchmark(benchmark: Any) -> Any:
    return benchmark


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """pytest-benchmark refuses the one option that CodSpeed's mark has and its own lacks."""
    for mark in item.iter_markers("benchmark"):
        vars(mark)["kwargs"].pop("max_rounds", None)


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    """Run an asynchronous test that no plugin has taken."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    fixtures = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    asyncio.run(pyfuncitem.obj(**fixtures))
    return True
