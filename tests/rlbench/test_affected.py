"""`compare --affected`, and the cache of its map."""

import pytest

from rlbench.reach import mapping
from tests.support.projects import package, wheelhouse  # noqa: F401

from .samples import compare, project, rlbench, verdicts

pytestmark = pytest.mark.usefixtures("one_pair")

LIBRARY = "def a(): return {}\ndef b(): return {}\n"
SUITE = "import lib\ndef test_a(benchmark): benchmark(lib.a)\ndef test_b(benchmark): benchmark(lib.b)\n"


@pytest.fixture
def traced(monkeypatch):
    """The names of the benchmarks that have been traced."""
    names, trace = [], mapping._trace
    monkeypatch.setattr(mapping, "_trace", lambda *args: names.append(args[-1].id[-6:]) or trace(*args))
    return names


def test_only_what_a_change_reaches_is_measured_and_the_map_follows_the_trunk(repo, traced):
    repo.commit("Base", project(LIBRARY.format(1, 2), SUITE))
    repo.commit("Let a call b", {"src/lib.py": LIBRARY.format("b()", 2)})

    rows = compare(repo, "--affected", "--markdown=comment.md")

    assert verdicts(rows) == {"test_a": "same", "test_b": "unreached"}
    assert (rows["test_b"]["pairs"], rows["test_b"]["change_pct"]) == (0, None)
    assert "1 that the change cannot reach" in (repo.path / "comment.md").read_text()

    repo.commit("Change b", {"src/lib.py": LIBRARY.format("b()", 3), "comment.md": None})

    assert verdicts(compare(repo, "--affected")) == {"test_a": "same", "test_b": "same"}
    assert traced == ["test_a", "test_b", "test_a"]


def test_a_change_to_the_docs_needs_no_map_and_with_one_starts_no_worker(repo, traced, monkeypatch):
    repo.commit("Base", project(LIBRARY.format(1, 2), SUITE))
    repo.commit("Document", {"README.md": "Hello", "docs/conf.py": "title = 1"})

    outcome = rlbench(repo.path, "compare", "HEAD~", "HEAD", "--affected")

    assert outcome.out.endswith("Unreached: 2.\nPassed: the change reaches no benchmark.\n")
    assert traced == []

    repo.commit("Add a tool", {"tool.py": ""})
    compare(repo, "--affected")
    repo.commit("Document more", {"README.md": "Hello again", "tool.py": None})
    repo.commit("And more", {"README.md": "Goodbye"})
    monkeypatch.setattr("rlbench.measuring.workers.Worker", None)

    assert set(verdicts(compare(repo, "--affected")).values()) == {"unreached"}


def test_a_page_that_a_benchmark_reads_is_data(repo):
    repo.commit("Base", project(LIBRARY.format("open('docs/big.md').close()", 2), SUITE) | {"docs/big.md": "1"})
    repo.commit("Head", {"docs/big.md": "2"})

    for _with_and_without_a_map in range(2):
        assert verdicts(compare(repo, "--affected")) == {"test_a": "same", "test_b": "unreached"}


def test_a_thread_that_starts_on_import_is_traced(repo):
    library = """
    import concurrent.futures
    pool = concurrent.futures.ThreadPoolExecutor(1)
    pool.submit(int).result()
    def task(): return {}
    def a(): return pool.submit(task).result()
    def b(): return 2
    """
    repo.commit("Base", project(library.format(1), SUITE))
    repo.commit("Head", project(library.format(2), SUITE))

    assert verdicts(compare(repo, "--affected")) == {"test_a": "same", "test_b": "unreached"}


def test_a_change_to_data_measures_everything_and_says_why(repo, traced):
    repo.commit("Base", project(LIBRARY.format(1, 2), SUITE))
    repo.commit("Head", {"src/table.csv": "1"})

    result = rlbench(repo.path, "compare", "HEAD~", "HEAD", "--affected", "--json").json

    assert [row["verdict"] for row in result["benchmarks"]] == ["same", "same"]
    assert result["notes"] == ["The change may reach every benchmark, because src/table.csv changed."]
    assert traced == []


def test_new_broken_and_removed_benchmarks_are_still_noticed(repo):
    repo.commit("Base", project(LIBRARY.format(1, 2), SUITE + "def test_old(benchmark): benchmark(int)\n"))
    suite = SUITE.replace("lib.b", "lib.typo") + "def test_new(benchmark): benchmark(int)\n"
    repo.commit("Head", {"benchmarks/test_lib.py": suite})

    assert verdicts(compare(repo, "--affected", code=1)) == {
        "test_a": "unreached",
        "test_b": "failed",
        "test_new": "added",
        "test_old": "removed",
    }


@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: data.replace(b'"format":1', b'"format":99')])
def test_a_map_that_cannot_be_read_is_made_again(repo, traced, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    repo.commit("Base", project(LIBRARY.format(1, 2), SUITE))
    repo.commit("Head", {"src/lib.py": LIBRARY.format(1, 3)})
    compare(repo, "--affected")
    (file,) = tmp_path.glob("cache/rlbench/*")
    file.write_bytes(damage(file.read_bytes()))

    assert verdicts(compare(repo, "--affected")) == {"test_a": "unreached", "test_b": "same"}
    assert len(traced) == 4


@pytest.mark.slow
@pytest.mark.usefixtures("wheelhouse")
def test_code_that_is_built_and_installed_is_followed_there(repo):
    def files(value):
        return package("lib", "1.0", code=LIBRARY.format(1, value), backend="setuptools")

    repo.commit("Base", files(2) | {"benchmarks/test_lib.py": SUITE})
    repo.commit("Head", files(3))

    assert verdicts(compare(repo, "--affected")) == {"test_a": "unreached", "test_b": "same"}
