"""Where the time went, peak memory, and counts of instructions."""

import shutil
import sys

import pytest

from .samples import ONE_BENCHMARK, compare, project, rlbench, verdicts

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")

PARTS = """
import json

def steady():
    return sum(range(20_000))

class Parser:
    def read(self):
        return json.loads(json.dumps([[n for n in range({size})]]))

def work():
    steady()
    Parser().read()
"""


def test_a_slowdown_names_the_function_whose_time_grew_even_in_a_library(repo, monkeypatch):
    monkeypatch.setattr("rlbench.rule.decide", lambda *_: "slower")
    repo.commit("Base", project(PARTS.format(size=1)))
    repo.commit("Head", project(PARTS.format(size=20_000)))

    outcome = rlbench(repo.path, "compare", "HEAD~", "HEAD", "--markdown=comment.md", code=1)

    for report in (outcome.out, (repo.path / "comment.md").read_text()):
        first = next(line for line in report.splitlines() if "of the added time" in line)
        assert "is in Parser.read (src/lib.py:8)" in first


WAITING = """
import asyncio, time

def {name}():
    time.sleep(0.2)

async def fetch():
    await asyncio.sleep({seconds})

async def work():
    {name}()
    await fetch()
"""


def test_waiting_is_blamed_on_the_coroutine_that_waits_and_not_on_a_renamed_function(repo, monkeypatch):
    monkeypatch.setattr("rlbench.rule.decide", lambda *_: "slower")
    repo.commit("Base", project(WAITING.format(name="old", seconds=0)))
    repo.commit("Head", project(WAITING.format(name="new", seconds=0.15)))

    assert compare(repo, code=1)["test_work"]["causes"][0]["function"] == "fetch"


MEMORY = """
import mmap

def steady():
    return len(bytes(1000) * 5000)

def objects():
    return len([object() for _ in range(2000 * {scale})])

def native():
    pages = mmap.mmap(-1, 4_000_000 * {scale})
    for place in range(0, len(pages), mmap.PAGESIZE):
        pages[place] = 1
    return pages
"""


@linux_only
def test_peak_memory_is_gated_if_asked_whoever_allocates_it(repo, one_pair):
    names = ("steady", "objects", "native")
    suite = "import lib\n" + "".join(f"def test_{name}(benchmark): benchmark(lib.{name})\n" for name in names)
    repo.commit("Base", project(MEMORY.format(scale=1), suite))
    repo.commit("Head", project(MEMORY.format(scale=3), suite))

    rows = compare(repo, "--min-memory-change=50", "--accept=test_objects", code=1)

    found = {name: (row["memory"]["larger"], row["memory"]["accepted"]) for name, row in rows.items()}
    assert found == {"test_steady": (False, False), "test_objects": (True, True), "test_native": (True, False)}
    assert rows["test_steady"]["memory"]["head_bytes"] == pytest.approx(5e6, rel=0.1)
    assert rows["test_native"]["memory"]["head_bytes"] == pytest.approx(12e6, rel=0.1)
    assert compare(repo)["test_native"]["memory"] is None


def test_counting_instructions_without_valgrind_says_what_to_install(repo, monkeypatch):
    repo.commit("Only", project())
    monkeypatch.setattr("rlbench.instructions.shutil", type("NoValgrind", (), {"which": lambda _: None}))

    assert "needs Valgrind" in rlbench(repo.path, "compare", "HEAD", "HEAD", "--instructions", code=2).err


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
def test_counts_of_instructions_show_two_percent_in_one_pair(repo):
    library = "def step(): return sum(range(100))\ndef work():\n    for _ in range({}): step()\n"
    suite = ONE_BENCHMARK + "def test_step(benchmark): benchmark(lib.step)\n"
    repo.commit("Base", project(library.format(100), suite))
    repo.commit("Head", project(library.format(102), suite))

    rows = compare(repo, "--instructions", "--min-change=1", code=1)

    work = rows["test_work"]
    assert verdicts(rows) == {"test_work": "slower", "test_step": "same"}
    assert (work["pairs"], work["head_seconds"]) == (1, None)
    assert work["head_instructions"] / work["base_instructions"] == pytest.approx(1.02, abs=0.005)
