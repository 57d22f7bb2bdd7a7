"""Which tests are a fix's own."""

import pytest

from tools.release.git import objects
from tools.release.git.repo import Repo
from tools.release.picking import fix_tests

PATH = "tests/test_a.py"
TESTS = "LIMIT = 1\ndef test_one():\n    assert 1\nclass TestMany:\n    async def test_two(self):\n        assert 2\n"
NEW = "def test_new(): ...\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({PATH: TESTS + "def test_new(): ...\n"}, [f"{PATH}::test_new"]),
        ({PATH: TESTS.replace("assert 2", "assert 3")}, [f"{PATH}::TestMany::test_two"]),
        ({PATH: TESTS.replace("def test_one", "@mark\ndef test_one")}, [f"{PATH}::test_one"]),
        ({PATH: TESTS + "class Old(unittest.TestCase):\n    def testIt(self): ...\n"}, [f"{PATH}::Old::testIt"]),
        ({PATH: TESTS.replace("LIMIT = 1", "LIMIT = 2")}, [PATH]),
        ({PATH: TESTS + "class Mixin:\n    def test_shared(self): ...\n"}, [PATH]),
        ({PATH: TESTS + "@pytest.fixture\ndef test_data(): ...\n"}, [PATH]),
        ({PATH: TESTS.replace("LIMIT = 1", "LIMIT = 2") + NEW}, [PATH]),
        ({PATH: TESTS + "@pytest.fixture(autouse=True)\ndef clock(): ...\n" + NEW}, [PATH]),
        ({PATH: TESTS + "    def setup_method(self): ...\n" + NEW}, [PATH]),
        ({PATH: TESTS.replace("class ", "@mark\nclass ") + NEW}, [PATH]),
        ({PATH: TESTS.replace("TestMany", "TestMany(Mixin)") + NEW}, [PATH]),
        ({PATH: TESTS + "from demo import LIMIT\n" + NEW}, [PATH]),
        ({PATH: "import os\n" + TESTS + NEW}, [f"{PATH}::test_new"]),
        ({PATH: TESTS + NEW, "tests/cases.json": "[]\n"}, [PATH]),
        ({PATH: TESTS + NEW, "conftest.py": "LIMIT = 2\n"}, [PATH]),
        ({PATH: TESTS + "def broken(\n"}, [PATH]),
        ({PATH: f"# A comment.\n{TESTS}"}, []),
        ({PATH: None}, []),
        ({PATH: None, "tests/test_b.py": TESTS}, []),
        ({"demo/util_test.py": "def test_x(): ...\n"}, ["demo/util_test.py::test_x"]),
        ({"web/a.test.ts": "it()\n", "tests/data.json": "{}\n"}, ["web/a.test.ts"]),
        ({"demo/testing.py": "def test_client(): ...\n"}, []),
    ],
)
def test_what_is_selected(repo, files, expected):
    repo.commit("Add tests", {PATH: TESTS})
    sha = repo.commit("Fix it", {"a.txt": "fixed\n", **files})

    opened = Repo.open(repo.path)
    found = fix_tests.tests_of(opened, objects.read_commit(opened, sha))
    assert list(found.selected) == expected
    assert "a.txt" not in found.files
