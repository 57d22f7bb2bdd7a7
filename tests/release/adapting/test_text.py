import pytest

from .stories import adapted, declined, outcomes

CASES = {
    "edits that touch": ("nearby", "a1\nb1\n", "a0\nb1\n", "a1\nb2\n", "a0\nb2\n"),
    "spaces": ("white-space", "k = v\n", "k  =  v\n", "k = w\n", "k = w\n"),
    "entries": ("both-add", "top\n", "top\nours\n", "top\ntheirs\n", "top\nours\ntheirs\n"),
    "a sorted list": ("both-add", "a\nb\ny\nz\n", "a\nb\nn\ny\nz\n", "a\nb\nm\ny\nz\n", "a\nb\nm\nn\ny\nz\n"),
    "capitals first": ("both-add", "Y\nZ\ny\nz\n", "Y\nZ\nn\ny\nz\n", "Y\nZ\nm\ny\nz\n", "Y\nZ\nm\nn\ny\nz\n"),
    "no pin": ("pin", "x >= 1.2; unix\n", "x; unix\n", "x >= 1.3; unix\n", "x >= 1.3; unix\n"),
    "both ends of a list": ("words", "v: [b, c]\n", "v: [a, b, c]\n", "v: [b, c, d]\n", "v: [a, b, c, d]\n"),
    "an older pin": ("pin", "x==1.2\n", "x==1.1\n", "x==1.3\n", "x==1.3\n"),
    "a newer pin": ("pin", "x==1.2\n", "x==1.4\n", "x==1.3\n", "x==1.4\n"),
    "a link": ("replaced", "see the a/new\n", "see the a/old\n", "see the a/best\n", "see the a/best\n"),
    "no target": ("dropped", "a\nlater text\nb\n", "a\nb\n", "a\nlater words\nb\nc\n", "a\nb\nc\n"),
    "no neighbours": ("new-lines", "a\np\nq\nb\n", "a\nb\n", "a\np\nnew\nq\nb\n", "a\nnew\nb\n"),
    "had already": ("already", "a\nb\n", "a\nnew\nown\nb\n", "a\nnew\nb\n", "a\nnew\nown\nb\n"),
    "line endings": ("nearby", "a1\nb1\n", "a0\r\nb1\r\n", "a1\nb2\n", "a0\r\nb2\r\n"),
    "no last newline": ("nearby", "a1\nb1", "a0\nb1", "a1\nb2", "a0\nb2"),
    "not UTF-8": ("nearby", "a1\nb1\n", "a\udce9\nb1\n", "a1\nb2\n", "a\udce9\nb2\n"),
}


@pytest.mark.parametrize(("rule", "base", "branch", "fix", "expected"), CASES.values(), ids=CASES)
def test_a_rule(rule, base, branch, fix, expected):
    text, rules = adapted(base, branch, fix, "a.txt")
    assert text == expected
    assert rule in rules


def test_the_branchs_own_wording_is_not_replaced():
    base = "see the a/new\n"
    assert declined(base, "see the a/own\n", "see the a/best\n", "a.txt", start=base) == "no rule settles line 1"


def test_two_values_for_one_setting_are_a_conflict():
    assert declined("[a]\n", "[a]\nx = 1\n", "[a]\nx = 2\n", "a.cfg") == "no rule settles line 2"


def test_the_other_order_is_a_second_candidate():
    found = outcomes("top\n", "top\nours\n", "top\ntheirs\n", "a.txt")
    assert [each.texts["a.txt"] for each in found] == ["top\nours\ntheirs\n", "top\ntheirs\nours\n"]


@pytest.mark.parametrize(
    ("path", "base", "branch", "fix", "reason"),
    [
        ("a.bin", "a\0\nb\n", "c\0\nb\n", "a\0\nd\n", "it is binary"),
        ("a.txt", "a\n", "b\n" * 500_001, "c\n", "it has more than 1,000,000 characters"),
        ("a.py", "a = 1\nb = 1\n", "print 'a'\nb = 1\n", "a = 1\nb = 2\n", "it does not parse"),
        (
            "a.json",
            "{\n}\n",
            '{\n"a": 1\n}\n',
            '{\n"zz": [2, 3]\n}\n',
            "the result would not parse, or would have a key twice",
        ),
    ],
    ids=["binary", "large", "python", "json"],
)
def test_a_file_is_declined_with_the_reason(path, base, branch, fix, reason):
    assert declined(base, branch, fix, path) == reason


def test_a_change_is_not_carried_into_lines_that_the_branch_has_commented_out():
    base = "run: pytest --quiet tests\n"
    assert declined(base, f"# {base}", base.replace("quiet", "verbose"), "a.yml") == "no rule settles line 1"


def test_a_key_does_not_land_in_another_table():
    branch = "[a]\nx = 1\n"
    base = branch + "[b]\nw = 0\n"
    assert adapted(base, branch, base + "y = 2\n", "a.toml") == (branch, {"dropped"})


def test_a_change_is_not_dropped_where_the_branch_put_its_own_line():
    base = "top\nold words\n"
    assert declined(base, "top\nours\n", "top\nold text\n", "a.txt", start=base) == "no rule settles line 2"
