import random

import pytest

from .stories import shown


def lines(text):
    return "".join(f"{word}\n" for word in text.split())


def stage(clone, files):
    clone.write(files)
    clone.git("add", *files)


def versions(clone, path):
    return [" ".join(clone.git("show", f"{commit}:{path}").split()) for commit in clone.commits()]


@pytest.fixture
def stack(me, hosted):
    me.commit("Add a", {"README": lines("one a1 a2 two three four five")})
    me.commit("Add b", {"README": lines("one a1 a2 b1 b2 two three four five")})
    me.commit("Add c", {"README": lines("one a1 a2 b1 b2 two three four five c1"), "c": "c\n"})


def test_each_line_goes_to_its_commit_and_the_rest_stays_as_it_is(me, hosted, stack):
    me.stack("submit")
    stage(me, {"README": lines("one a1 A2 B1 b2 two THREE four five c1 c2"), "new": "new\n"})
    me.write({"c": "unstaged\n"})
    before, staged, message = me.sha("HEAD"), me.git("write-tree"), me.message("HEAD~2")
    assert "Would amend 3 commits" in me.stack("absorb", "--dry-run").out
    assert me.sha("HEAD") == before

    result = me.stack("absorb", "--json").json

    assert versions(me, "README") == [
        "one a1 A2 two three four five",
        "one a1 A2 B1 b2 two three four five",
        "one a1 A2 B1 b2 two three four five c1 c2",
    ]
    assert [(each["pr"], each["paths"]) for each in result["changed"]] == [(n, ["README"]) for n in (1, 2, 3)]
    assert [(each["path"], each["line"]) for each in result["left"]] == [("README", 7), ("new", None)]
    assert (me.git("write-tree"), (me.path / "c").read_text(), me.message("HEAD~2")) == (staged, "unstaged\n", message)
    me.stack("submit")
    assert [shown(hosted, number) for number in hosted.pulls] == [["README"], ["README"], ["README", "c"]]


@pytest.mark.parametrize("text", ["one a1 x b2 two three four five c1", "one a1 a2 x b1 b2 two three four five c1"])
def test_a_change_between_two_commits_is_not_guessed(me, stack, text):
    stage(me, {"README": lines(text)})
    before = me.sha("HEAD")
    assert "several commits wrote the lines there" in me.stack("absorb", code=1).out
    assert me.sha("HEAD") == before


def test_a_rename_is_followed_and_bytes_and_modes_are_kept(me, hosted):
    name, text = "caf\udce9 *.sh", b"one\r\ntw\xf6\r\nthree\rstill\r\nfour"
    me.write({name: text})
    (me.path / name).chmod(0o755)
    me.commit("Add it", {"image": b"\0one"})
    me.git("mv", name, "moved")
    me.commit("Move it")
    stage(me, {"moved": text.replace(b"four", b"\xff"), "image": b"\0two"})

    result = me.stack("absorb", "--json").json

    assert [each["title"] for each in result["changed"]] == ["Add it"]
    assert result["left"] == [{"path": "image", "line": None, "reason": "the file is binary"}]
    assert me.git("diff", "--name-status", "HEAD~", "HEAD").startswith("R100")
    assert me.git("status", "--porcelain") == "M  image"


def test_into_takes_everything_unless_it_depends_on_a_later_commit(me, stack):
    before = me.sha("HEAD")
    for files in ({"c": "better\n"}, {"c": None}):
        stage(me, files)
        assert "depend on commits above" in me.stack("absorb", "--into", "HEAD~2", code=1).err
    assert me.sha("HEAD") == before
    stage(me, {"c": "c\n", "new": "new\n"})

    me.stack("absorb", "--into", "HEAD~2")

    assert (versions(me, "new"), me.git("status", "--porcelain")) == (["new"] * 3, "")


def test_the_branch_that_the_stack_is_built_on_is_never_amended(me, hosted):
    me.grow("a")
    me.git("push", "-q", "origin", "HEAD:refs/heads/feature")
    me.grow("b")
    stage(me, {"a": "better\n"})
    me.stack("absorb", "--base", "feature", code=1)
    me.stack("submit", "--base", "feature")
    assert "no commit wrote" in me.stack("absorb", code=1).out


def test_there_must_be_a_stack_and_something_staged(me, hosted):
    assert "no commits" in me.stack("absorb", code=1).err
    me.grow("a")
    me.write({"a": "unstaged\n"})
    assert "Nothing is staged" in me.stack("absorb", code=1).err


@pytest.mark.parametrize("seed", range(6))
def test_a_corrected_line_is_corrected_in_every_commit_that_has_it(me, hosted, seed):
    chance, words, history = random.Random(seed), [], []
    for number in range(4):
        for batch in range(3):
            start = chance.randint(0, len(words))
            words[start : start + chance.randint(0, 1)] = [f"w{number}{batch}{row}" for row in range(3)]
        me.commit(f"Step {number}", {"file": lines(" ".join(words))})
        history.append(list(words))
    wrong = set(chance.sample(words, 8))

    def corrected(version):
        return " ".join(word.upper() if word in wrong else word for word in version)

    stage(me, {"file": lines(corrected(words))})
    me.stack("absorb")

    assert versions(me, "file") == [corrected(version) for version in history]
