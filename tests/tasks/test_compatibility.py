"""The API gate, on a small repository whose library and program are released and then changed."""

import contextlib

import pytest

from tests.support.repos import Repository
from tools.compatibility.__main__ import main

LIBRARY = {
    "pyproject.toml": '[tool.compatibility]\nlibraries = { demo = "src" }\n',
    "src/demo/__init__.py": """
from ._impl import Base, Box, pack
from .shelves import Shelf
Crate = Box
__all__ = ["Base", "Box", "Crate", "Shelf", "pack"]
""",
    "src/demo/_impl.py": """
_SIZE = 3
def pack(first, /, second, size=_SIZE, *, tight=False, **refused): ...
def helper(): ...
class Base: ...
class _Mixin:
    def close(self, force=False): ...
class Box(_Mixin, Base):
    def __init__(self, width):
        self.width = width
        self._depth = 1
    def __len__(self): ...
""",
    "src/demo/shelves.py": "class Shelf: ...\ndef internal(): ...\n",
}
FORWARDING = LIBRARY | {
    "src/demo/shelves.py": """
class _Rack:
    def __init__(self, wall, depth=2, *, paint=None, height=1): ...
class Shelf(_Rack):
    def __init__(self, *, width=5, **options):
        super().__init__("north", paint="red", **options)
"""
}
PROGRAM = {
    "pyproject.toml": '[tool.compatibility]\nprograms.demo = { folder = "src", main = "cli:main" }\n',
    "src/cli.py": """
import click
@click.group()
def main(): ...
@main.command("pack")
@click.argument("files", nargs=-1)
@click.option("-t", "--tight", is_flag=True)
@click.option("--size", default=3)
@click.option("--kind", type=click.Choice(["box", "bag"]))
def packing(**given): ...
@main.command("list")
def listing(): ...
""",
}


@pytest.fixture
def gate(tmp_path, capsys):
    """Release these files, make these replacements in them, and give the gate's exit status and findings."""

    def run(files, *replacements, previous="v1.0", more=None):
        repo = Repository.create(tmp_path / "repo")
        repo.commit("Release", files)
        repo.git("tag", "v1.0")
        for old, new in replacements:
            assert any(old in text for text in files.values())
            files = {name: text.replace(old, new) for name, text in files.items()}
        repo.write(files | (more or {}))
        with contextlib.chdir(repo.path):
            code = main([previous])
        said = capsys.readouterr()
        return code, [line[10:] for line in said.out.splitlines()[:-1]] or said.err.splitlines()

    return run


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        (', "pack"]', "]", "demo.pack: Public object was removed"),
        ('"Crate", ', "", "demo.Crate: Public object was removed"),
        ("second, size=_SIZE", "second", "demo.pack: Parameter was removed: size"),
        ("tight=False", "snug=False", "demo.pack: Parameter was removed: tight"),
        ("tight=False", "tight", "demo.pack: Parameter is now required: tight"),
        ("_SIZE = 3", "_SIZE = 4", "demo.pack: Parameter default was changed: size, from 3 to 4"),
        ("size=_SIZE", "colour=1, size=_SIZE", "demo.pack: Positional parameter was moved: size"),
        ("def close(self, force=False): ...", "pass", "demo.Box.close: Public object was removed (and under 1 more)"),
        ("self, force=False", "self", "demo.Box.close: Parameter was removed: force (and under 1 more)"),
        ("self.width = width", "pass", "demo.Box.width: Public object was removed (and under 1 more)"),
        ("def __len__", "def _size", "demo.Box.__len__: Public object was removed (and under 1 more)"),
        (
            "(_Mixin, Base)",
            "(_Mixin)",
            "demo.Box as a subclass of demo.Base: Public object was removed (and under 1 more)",
        ),
        (
            "class Shelf: ...",
            "class Shelf:\n def __init__(self, rows): ...",
            "demo.Shelf.__init__: Parameter was added as required: rows (and under 1 more)",
        ),
    ],
)
def test_a_break_in_a_library_is_refused(gate, old, new, finding):
    assert gate(LIBRARY, (old, new)) == (1, [finding])


def test_a_module_that_users_import_from_cannot_go_private(gate):
    moved = {"src/demo/shelves.py": None, "src/demo/_shelves.py": LIBRARY["src/demo/shelves.py"]}
    assert gate(LIBRARY, (".shelves", "._shelves"), more=moved) == (1, ["demo.shelves: Public object was removed"])


def test_an_alias_is_compared_as_what_it_stands_for(gate):
    code, findings = gate(LIBRARY, ("Crate = Box", "Crate = Shelf"))
    assert code == 1
    assert "demo.Crate.close: Public object was removed" in findings


def test_an_argument_that_is_handed_to_a_private_base_is_held(gate):
    assert gate(FORWARDING, ("depth=2", "depth=3"), ("height=1", "tall=1")) == (
        1,
        [
            "demo.Shelf.__init__: Parameter default was changed: depth, from 2 to 3 (and under 1 more)",
            "demo.Shelf.__init__: Parameter was removed: height (and under 1 more)",
        ],
    )


def test_an_argument_may_move_to_the_base_that_it_is_handed_to(gate):
    moved = ("*, width=5, **options", "**options"), ("height=1", "height=1, width=5")
    assert gate(FORWARDING, *moved, ("wall", "side"), ("paint", "colour")) == (0, [])


def test_additions_pass(gate):
    more_names = (', "pack"]', ', "pack", "unpack"]\ndef unpack(): ...')
    more_arguments = ("size=_SIZE, *,", "size=_SIZE, colour=None, *, label='',")
    assert gate(LIBRARY, more_names, more_arguments, ("def __len__", "def open(self): ...\n    def __len__")) == (0, [])


def test_private_changes_pass(gate):
    changes = [
        ("def helper(): ...", ""),
        ("def internal(): ...", ""),
        ("_SIZE", "_USUAL"),
        ("first, /", "item, /"),
        ("self._depth = 1", "pass"),
        ("class _Mixin:\n    def close(self, force=False): ...\n", ""),
        ("Box(_Mixin, Base):", "Box(Base):\n    def close(this, force=False): ..."),
        ("Crate = Box", "class Crate(Box): ..."),
    ]
    assert gate(LIBRARY, *changes) == (0, [])


def test_moving_code_between_private_modules_passes(gate):
    moved = {"src/demo/_impl.py": None, "src/demo/_core.py": LIBRARY["src/demo/_impl.py"]}
    assert gate(LIBRARY, ("._impl", "._core"), more=moved) == (0, [])


def test_dropping_a_library_from_the_settings_does_not_hide_it(gate):
    assert gate(LIBRARY, ('{ demo = "src" }', "{}")) == (1, ["demo: Public object was removed"])


@pytest.mark.parametrize(("release", "code"), [("v1.0", 0), ("v0.9", 1)])
def test_a_break_is_accepted_against_one_release_only(gate, release, code):
    finding = "demo.pack: Public object was removed"
    accepted = ("libraries =", f'accepted."{release}" = ["{finding}"]\nlibraries =')
    assert gate(LIBRARY, (', "pack"]', "]"), accepted) == (code, [finding])


def test_breaks_in_a_program_are_refused(gate):
    changes = [('"list"', '"show"'), ('"-t", ', ""), ("default=3", "default=4"), (', "bag"', ""), (", nargs=-1", "")]
    code, findings = gate(PROGRAM, *changes)
    assert code == 1
    assert sorted(findings) == [
        "demo list: Public object was removed",
        "demo pack --kind VALUE as bag: Public object was removed",
        "demo pack argument 1, repeated: Public object was removed",
        "demo pack: Parameter default was changed: --size VALUE, from 3 to 4",
        "demo pack: Parameter is now required: argument 1",
        "demo pack: Parameter was removed: -t",
    ]


def test_a_program_may_gain_flags_and_change_inside(gate):
    changes = [('"--size"', '"-s", "--size"'), ('"bag"', '"bag", "tin"'), ("packing", "pack"), ('"files"', '"paths"')]
    assert gate(PROGRAM, *changes) == (0, [])


@pytest.mark.parametrize(
    ("files", "changes", "previous", "cause"),
    [
        (LIBRARY, [], "v2.0", "no such revision"),
        (LIBRARY, [], "", "no such revision"),
        ({"README": "Nothing"}, [], "v1.0", "has nothing that [tool.compatibility]"),
        (PROGRAM, [("import click", "import nowhere")], "v1.0", "could not be imported"),
    ],
)
def test_what_cannot_be_compared_does_not_pass(gate, files, changes, previous, cause):
    code, [message] = gate(files, *changes, previous=previous)
    assert code == 2
    assert cause in message
