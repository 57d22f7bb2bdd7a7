"""What holds for any three versions of a file."""

import ast
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tools.release.adapting.edits import cut, diff
from tools.release.adapting.words import words_of

from .stories import outcomes

LINES = 8
ACTIONS = st.lists(
    st.sampled_from(["keep"] * 3 + ["reword", "rewrite", "add", "remove"]), min_size=LINES, max_size=LINES
)
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def version(actions, side):
    """Both Python and text. Whatever a side writes holds a word that nothing else does."""
    lines = ["def f(x):"]
    for number, action in enumerate(actions):
        line, word = f"    print(x, 'one{number}', 'two{number}')", f"{side}{number}"
        lines += {
            "keep": [line],
            "reword": [line.replace(f"{'one' if side == 'ours' else 'two'}{number}", word)],
            "rewrite": [f"    x.{word}()"],
            "add": [line, f"    x.{word}()"],
            "remove": [],
        }[action]
    return "\n".join([*lines, "    return x", ""])


BASE = version(["keep"] * LINES, "")


def written(actions, side):
    return [f"{side}{number}" for number, action in enumerate(actions) if action not in ("keep", "remove")]


@pytest.mark.parametrize("path", ["pkg/a.py", "tests/test_a.py", "a.txt"])
@seeded
@given(ours=ACTIONS, theirs=ACTIONS, inherited=st.booleans())
@example(ours=["reword"] + ["keep"] * 7, theirs=["remove"] + ["keep"] * 7, inherited=True)
def test_no_line_of_either_side_is_lost_unless_the_report_says_so(path, ours, theirs, inherited):
    branch, fix = version(ours, "ours"), version(theirs, "theirs")
    for outcome in outcomes(BASE, branch, fix, path, start=branch if inherited else BASE):
        if outcome.declined:
            continue
        text, notes = outcome.texts[path], outcome.adaptations
        replaced = "".join(row for each in notes if each.rule == "replaced" for row in each.patch if row[0] == "-")
        dropped = "".join(row for each in notes if each.rule == "dropped" for row in each.original)
        ast.parse(text)
        assert [word for word in written(ours, "ours") if word not in text + replaced] == []
        assert [word for word in written(theirs, "theirs") if word not in text + dropped] == []


@pytest.mark.parametrize("path", ["pkg/a.py", "a.txt"])
@settings(seeded, max_examples=40)
@given(actions=ACTIONS, border=st.integers(1, LINES - 3))
def test_what_git_merges_cleanly_is_left_as_git_has_it(tmp_path_factory, path, actions, border):
    ours = actions[:border] + ["keep"] * (LINES - border)
    theirs = ["keep"] * (border + 2) + actions[border + 2 :]
    texts = {"branch": version(ours, "ours"), "base": BASE, "fix": version(theirs, "theirs")}
    folder = tmp_path_factory.mktemp("merge")
    for name, text in texts.items():
        (folder / name).write_text(text)
    merged = subprocess.check_output(["git", "merge-file", "-p", *texts], cwd=folder, text=True)
    assert outcomes(BASE, texts["branch"], texts["fix"], path)[0].texts == {path: merged}


@seeded
@given(old=st.lists(st.sampled_from("abc \n")), new=st.lists(st.sampled_from("abcd \n")))
def test_a_diff_turns_the_old_into_the_new(old, new):
    result = list(old)
    for edit in reversed(diff(old, new)):
        result[edit.old.start : edit.old.stop] = cut(new, edit.new)
    assert result == new


@seeded
@given(pieces=st.lists(st.sampled_from(["def ", "a", "1", ":", "->", *"()[],=#'\"\\ \n"])), code=st.booleans())
def test_words_give_their_text_back(pieces, code):
    text = "".join(pieces)
    assert "".join(map(str, words_of(text, code))) == text
