"""What each kind of edit can reach. The sample project is really traced, once."""

from textwrap import dedent

import msgspec
import pytest

from rlbench.reach import maps
from rlbench.reach.selection import ReachesAll, affected
from rlbench.reach.snapshots import Snapshot
from tests.support.repos import Repository

from .samples import ONE_PAIR, SETTINGS, compare

FILES = {
    "src/lib/__init__.py": """
        from .text import *
        from .shapes import Square
        """,
    "src/lib/limits.py": """
        SIZE = 10
        WIDTH = SIZE * 2
        DEPTH = 3
        """,
    "src/lib/text.py": """
        import functools
        from .limits import WIDTH as COLUMNS

        MARK = "!"

        def wrap():
            '''Wraps.'''
            return "x" * COLUMNS

        @functools.cache
        def table():
            return list(range(5))

        def look_up():
            return table()[0]
        """,
    "src/lib/shapes.py": """
        from . import limits

        def register(kind):
            return kind

        class Shape:
            def area(self):
                return [side for side in (1, 2)]

        @register
        class Circle(Shape):
            pass

        class Square(Shape):
            sides = 4

        def dig():
            return limits.DEPTH
        """,
    "src/lib/loops.py": """
        import numba

        @numba.njit
        def inner():
            return 1

        @numba.njit
        def outer():
            return inner()

        def plain():
            return 2

        quick = numba.njit(plain)
        """,
    "src/lib/remote.py": """
        from typing import TYPE_CHECKING

        def in_thread():
            return 1

        def in_child():
            return 2

        def in_command():
            return 3

        def never():
            return 4

        if not TYPE_CHECKING:
            def at_run_time():
                return 6

        from .text import wrap as chosen
        def choose():
            return chosen
        """,
    "README.md": "Read me.",
    "docs/guide.md": "A guide.",
    "docs/sample.md": "Read by a benchmark.",
    "tools/tool.py": "def main(): pass",
    "benchmarks/conftest.py": "",
    "benchmarks/test_lib.py": """
        import concurrent.futures, multiprocessing, pathlib, subprocess, sys
        import lib
        from lib import remote, shapes

        def once(benchmark, function, *args):
            benchmark.pedantic(function, args)

        def test_wrap(benchmark): once(benchmark, lib.wrap)
        def test_first_look(benchmark): once(benchmark, lib.look_up)
        def test_second_look(benchmark): once(benchmark, lib.look_up)
        def test_mark(benchmark): once(benchmark, lambda: lib.MARK * 2)
        def test_area(benchmark): once(benchmark, lib.Square().area)
        def test_run_time(benchmark): once(benchmark, remote.at_run_time)
        def test_chosen(benchmark): once(benchmark, lambda: remote.chosen)
        def test_dig(benchmark): once(benchmark, shapes.dig)
        def test_read(benchmark): once(benchmark, pathlib.Path("docs/sample.md").read_text)

        def test_compiled(benchmark):
            from lib import loops
            once(benchmark, loops.outer)

        def test_quick(benchmark):
            from lib import loops
            once(benchmark, loops.quick)

        def test_plain(benchmark):
            from lib import loops
            once(benchmark, loops.plain)

        def test_thread(benchmark):
            with concurrent.futures.ThreadPoolExecutor(1) as pool:
                once(benchmark, lambda: pool.submit(remote.in_thread).result())

        def test_child(benchmark):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(remote.in_child)
                once(benchmark, pool.apply, remote.in_child)

        def test_command(benchmark):
            subprocess.check_call([sys.executable, "-c", "import lib.remote as r; r.in_command()"])
            once(benchmark, int)

        def test_import(benchmark): once(benchmark, subprocess.check_call, [sys.executable, "-c", "import lib"])

        def test_untraced(benchmark): once(benchmark, subprocess.check_call, [sys.executable, "-S", "-c", "import lib"])
        def test_program(benchmark): once(benchmark, subprocess.check_call, ["true"])
        """,
}
UNSEEN = {"import", "untraced", "program"}
IN_SHAPES = {"area", "dig", "child", "command"}  # Each new Python runs `register`.
IN_TEXT = {"wrap", "first_look", "second_look"}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    repo = Repository.create(tmp_path_factory.mktemp("repo"))
    repo.commit("Base", {name: dedent(text) for name, text in FILES.items()} | {"pyproject.toml": SETTINGS})
    repo.commit("Head", {"tools/tool.py": "def main(): return 1"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*ONE_PAIR)
        patch.setenv("XDG_CACHE_HOME", str(cache := tmp_path_factory.mktemp("cache")))
        compare(repo, "--affected")
    (file,) = cache.glob("rlbench/*")
    return maps.read(file)


def reached(found, path, old, new):
    path = f"tree/{path}"
    before = found.snapshot.sources.get(path, b"")
    assert old.encode() in before
    source = before.replace(old.encode(), new.encode(), 1)
    after = found.snapshot | Snapshot({path: "changed"}, {path: source})
    return {test.partition("::test_")[2] for test in affected(found, found.snapshot, after)}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        pytest.param("text.py", '"x"', '"y"', {"wrap"}, id="a function"),
        pytest.param("text.py", "'''Wraps.'''", "# A comment.", set(), id="a docstring"),
        pytest.param("text.py", "range(5)", "range(6)", {"first_look", "second_look"}, id="a cached function"),
        pytest.param("text.py", "@functools.cache", "", {"first_look", "second_look"}, id="a decorator"),
        pytest.param("text.py", "def wrap", "def helper(): ...\ndef wrap", set(), id="a new function"),
        pytest.param("text.py", "def wrap", "def unwrap", {"wrap", "chosen"}, id="a rename"),
        pytest.param("text.py", "def wrap", "def list(x): ...\ndef wrap", IN_TEXT - {"wrap"}, id="a hidden builtin"),
        pytest.param("text.py", "WIDTH as", "DEPTH as", {"wrap"}, id="an import"),
        pytest.param("text.py", '"!"', '"?"', {"mark", *IN_TEXT}, id="a constant behind a star import"),
        pytest.param("limits.py", "10", "1000", {"wrap"}, id="a constant, by way of another and an alias"),
        pytest.param("limits.py", "3", "4", {"dig"}, id="a constant that is read as an attribute"),
        pytest.param("shapes.py", "(1, 2)", "(1, 3)", {"area"}, id="a comprehension in an inherited method"),
        pytest.param("shapes.py", "sides = 4", "sides = 4\n    def area(s): ...", IN_SHAPES, id="an override"),
        pytest.param("loops.py", "return 1", "return 5", {"compiled"}, id="a compiled function's callee"),
        pytest.param("loops.py", "return 2", "return 5", {"quick", "plain"}, id="a function that is also compiled"),
        pytest.param("remote.py", "1", "5", {"thread"}, id="a thread"),
        pytest.param("remote.py", "2", "5", {"child"}, id="a spawned child"),
        pytest.param("remote.py", "3", "5", {"command"}, id="another Python"),
        pytest.param("remote.py", "6", "5", {"run_time"}, id="a function under a condition"),
        pytest.param("remote.py", "wrap as", "look_up as", {"chosen"}, id="an import that is read as an attribute"),
        pytest.param("__init__.py", "import Square", "import Square, Circle", set(), id="a re-export"),
        pytest.param("remote.py", "4", "5", set(), id="a function that nothing runs"),
    ],
)
def test_an_edit_to_the_code_reaches_what_runs_it_and_whatever_cannot_be_seen(found, path, old, new, expected):
    assert reached(found, f"src/lib/{path}", old, new) == expected | UNSEEN


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("README.md", set()),
        ("tools/tool.py", set()),
        ("tests/conftest.py", set()),
        (".gitignore", set()),
        ("docs/sample.md", {"read"}),
    ],
)
def test_other_files_reach_those_that_read_them(found, path, expected):
    assert reached(found, path, "", "1\n") == expected | UNSEEN


def test_a_new_file_that_nothing_imports_reaches_nothing(found):
    assert reached(found, "src/lib/spare.py", "", "def spare(): ...") == UNSEEN


def test_an_edited_benchmark_is_reached(found):
    assert reached(found, "benchmarks/test_lib.py", "lib.MARK * 2", "lib.MARK * 3") == {"mark"} | UNSEEN


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        ("src/lib/data.json", "", "1", "src/lib/data.json changed"),
        ("src/lib/notes.md", "", "1", "src/lib/notes.md changed"),
        ("csrc/loop.cpp", "", "1", "csrc/loop.cpp changed"),
        ("requirements.txt", "", "1", "requirements.txt changed"),
        ("benchmarks/conftest.py", "", "X = 1", "conftest.py changed"),
        ("src/lib/shapes.py", "return kind", "return (kind,)[0]", "register in src/lib/shapes.py runs while"),
        ("src/lib/shapes.py", "@register\n", "", "when it is imported"),
        ("src/lib/limits.py", "", "import gc\ngc.set_threshold(1)\n", "when it is imported"),
        ("src/lib/limits.py", "", "from . import remote\n", "imports without using"),
        ("src/lib/shapes.py", "def dig", "KIND = register(1)\ndef dig", "when it is imported"),
        ("src/lib/limits.py", "", "def (", "when it is imported"),
        ("src/lib/patches.py", "", "import json\njson.loads = None", "is new, and acts"),
    ],
)
def test_what_no_map_can_show_reaches_everything(found, path, old, new, reason):
    with pytest.raises(ReachesAll, match=reason):
        reached(found, path, old, new)


def test_with_native_code_in_the_build_a_file_that_is_never_imported_may_be_compiled(found):
    built = msgspec.structs.replace(found, snapshot=found.snapshot | Snapshot({"site/lib/fast.so": ""}))

    with pytest.raises(ReachesAll, match="the build may compile it"):
        reached(built, "tools/tool.py", "", "1\n")
