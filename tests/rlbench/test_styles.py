"""Asynchronous benchmarks, and those written for CodSpeed."""

import pytest

from .samples import compare, project, verdicts

pytestmark = pytest.mark.usefixtures("one_pair")

LIBRARY = """
import asyncio, time

def wait():
    time.sleep(0.002)

async def await_():
    await asyncio.sleep(0.002)
    return 7
"""
SUITE = """
import asyncio, lib, pytest

def test_coroutine(benchmark):
    assert asyncio.run(benchmark(lib.await_)) == 7

def test_pedantic(benchmark):
    stock = [1, 2, 3]
    benchmark.pedantic(lambda n: lib.await_(), setup=lambda: ((stock.pop(),), {}), rounds=3).close()

def test_in_a_running_loop(benchmark):
    async def main():
        assert await benchmark(lib.await_) == 7
    asyncio.run(main())

async def test_async_with_the_fixture(benchmark):
    assert await benchmark(lib.await_) == 7

@pytest.mark.benchmark
@pytest.mark.parametrize("times", [1])
def test_marked(times, tmp_path):
    assert tmp_path.is_dir()
    lib.wait()

@pytest.mark.benchmark(group="g", max_rounds=5)
async def test_marked_async():
    await lib.await_()

@pytest.mark.benchmark
class TestMarkedClass:
    def test_method(self):
        lib.wait()

@pytest.mark.benchmark(group="g")
class TestOnlyConfigured:
    def test_no_benchmark(self):
        assert False

    def test_configured(self, benchmark):
        benchmark(lib.wait)

@pytest.mark.benchmark(group="g")
class TestMarkedWithOptions:
    def test_grouped(self):
        lib.wait()

async def test_future(benchmark):
    assert await benchmark(lambda: asyncio.gather(lib.await_())) == [7]

def test_their_fixture(codspeed_benchmark):
    codspeed_benchmark(lib.wait)
"""


def test_each_style_is_timed_with_all_of_its_work(repo):
    repo.commit("Base", project(LIBRARY, SUITE))
    repo.commit("Head")

    rows = compare(repo)

    assert len(rows) == 11
    assert {name for name, row in rows.items() if row["head_seconds"] < 0.0015} == set()


def test_a_marked_test_that_breaks_on_the_head_fails(repo):
    suite = "import lib, pytest\npytestmark = pytest.mark.benchmark\ndef test_it(): assert lib.ANSWER == 42\n"
    repo.commit("Base", project("ANSWER = 42", suite))
    repo.commit("Head", {"src/lib.py": "ANSWER = 41"})

    assert verdicts(compare(repo, code=1)) == {"test_it": "failed"}
