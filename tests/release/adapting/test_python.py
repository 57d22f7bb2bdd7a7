import pytest

from .stories import adapted, declined, function, outcomes

OTHER = function("return [x, x, x]", name="other(x)")


def test_imports_are_sets():
    base = "from m import a, c\n\nprint(a, c)\n"
    fix = "from m import a, b, c\n\nprint(a, c)\nprint(b)\n"
    text, rules = adapted(base, "from m import a\n\nprint(a)\n", fix)
    assert text == "from m import a, b\n\nprint(a)\nprint(b)\n"
    assert "imports" in rules


def test_an_import_that_the_branch_still_uses_stays():
    base, fix = "from m import a, b, c\n\nprint(a, b)\n", "from m import a, c\n\nprint(a)\n"
    rest = "\n\n" + function("return b")
    assert (
        adapted(base, "from m import a, b\n\nprint(a, b)\n" + rest, fix)[0] == "from m import a, b\n\nprint(a)\n" + rest
    )


def test_a_change_to_how_a_name_is_exported_is_carried():
    base, fix = "from m import a as a, c as c\n", "from m import a, c\n"
    assert adapted(base, "from m import a as a\n", fix)[0] == "from m import a\n"


class TestANameThatOnlyTheTrunkImported:
    def texts(self, header):
        base = header + "\n\n" + function("y = helper(1)", "return y")
        return (
            base,
            "import os\n\n\n" + function("y = os.sep", "return y"),
            base.replace("return y", "return helper(y)"),
        )

    def test_is_imported(self):
        text, rules = adapted(*self.texts("import os\nfrom m import helper\n"))
        assert text == "import os\nfrom m import helper\n\n\n" + function("y = os.sep", "return helper(y)")
        assert "missing-import" in rules

    def test_is_declined_if_the_branchs_module_lacks_it(self):
        modules = {"on_branch": {"pkg/b.py": ""}, "on_trunk": {"pkg/b.py": "helper = str\n"}}
        for module in (".b", "pkg.b"):
            reason = declined(*self.texts(f"from {module} import helper\n"), **modules)
            assert reason == "the result would use helper, which the branch does not define"


def test_an_annotation_that_the_branch_cannot_name_is_left_out():
    base = "Maker = int\n\n\n" + OTHER + "\n\n" + function("pass", name="test_b(make: Maker)")
    new = function("assert make", name="test_a(make: Maker, n: int)") + "\n\n"
    branch = OTHER + "\n\n" + function("pass", name="test_b(make)")
    text, rules = adapted(base, branch, base.replace("def test", new + "def test"), "tests/test_a.py")
    assert text == branch.replace("def test", new.replace(": Maker", "") + "def test")
    assert "annotations" in rules


def test_the_branchs_annotations_and_comments_stay():
    base, fix = function("return x", name="f(x: int)"), function("return x", name="f(x: int, y=0)")
    branch = "def f(x):  # old\n    return x\n"
    assert adapted(base, branch, fix)[0] == "def f(x, y=0):  # old\n    return x\n"


def test_a_function_is_found_where_the_branch_has_it():
    old, new = function("return x"), function("return x + 1")
    assert adapted(f"{old}\n\n{OTHER}", f"{OTHER}\n\n{old}", f"{new}\n\n{OTHER}")[0] == f"{OTHER}\n\n{new}"


def test_a_function_is_found_in_another_file():
    old, new = function("return x"), function("return x + 1")
    [best] = outcomes(f"{OTHER}\n\n{old}", OTHER, f"{OTHER}\n\n{new}", on_branch={"pkg/b.py": old})
    assert best.texts == {"pkg/a.py": OTHER, "pkg/b.py": new}
    assert [(each.path, each.rule) for each in best.adaptations] == [("pkg/b.py", "moved")]


def test_a_function_that_the_branch_never_had_is_dropped_and_shown():
    [best] = outcomes(OTHER + function("return x"), OTHER, OTHER + function("return x + 1"))
    [note] = best.adaptations
    assert (note.rule, note.original, note.patch) == ("dropped", ("-    return x", "+    return x + 1"), ())


def test_a_function_made_of_the_branchs_code_is_not_dropped():
    body = "return compute_something(x, 12)"
    base = OTHER + function(body)
    reason = declined(base, OTHER, base.replace("12", "13"), on_branch={"pkg/b.py": function(body, name="g(x)")})
    assert reason == "the branch seems to have f in another form"


def test_a_part_of_a_function_is_not_dropped():
    base = function("x += 1", "print('checked', x)", "return x")
    assert "no rule" in declined(base, function("x += 1", "return x"), base.replace("checked", "seen"))


def test_the_branchs_older_name_is_used():
    base = function("total = len(x) + 1", "return total")
    fix = base.replace("return total", "return max(total, 0)")
    text, rules = adapted(base, base.replace("total", "n"), fix)
    assert text == fix.replace("total", "n")
    assert "renamed" in rules


class TestAnAttributeWithAnotherName:
    BASE = function("tag = x.digest_new(1)", "return tag")
    BRANCH = BASE.replace("_new", "_old")
    FIX = BASE.replace("return tag", "return tag, x.digest_new(2)")

    def test_is_renamed_and_shown_if_the_projects_definition_was(self):
        here, there = ({"pkg/b.py": function("pass", name=f"digest_{age}(x)")} for age in ("old", "new"))
        [best] = outcomes(self.BASE, self.BRANCH, self.FIX, on_branch=here, on_trunk=there)
        [note] = [each for each in best.adaptations if each.rule == "renamed"]
        assert best.texts["pkg/a.py"] == self.FIX.replace("_new", "_old")
        assert (note.line, note.patch) == (3, ("+    return tag, x.digest_old(2)",))

    def test_is_another_thing_otherwise(self):
        assert adapted(self.BASE, self.BRANCH, self.FIX)[0].endswith("x.digest_new(2)\n")


def test_a_fix_is_moved_back_one_commit_at_a_time():
    """The trunk renamed `n` and then rewrote its line, so only the commit in between shows the renaming."""
    branch, between = function("n = len(x) + 1"), function("total = len(x) + 1")
    base, added = function("total = sum(1 for each in x if each)"), "    print({})\n"
    fix = base + added.format("total")
    assert "total" in declined(base, branch, fix)
    assert adapted(base, branch, fix, steps=[between, branch]) == (branch + added.format("n"), {"history"})


def test_a_wrapped_block_keeps_the_branchs_wording():
    base, fix = function("print(x, 1, sep='')", "return x"), function("if x:", "    print(x, 1, sep='')", "return x")
    text, rules = adapted(base, base.replace("1", "2"), fix)
    assert text == fix.replace("1", "2")
    assert "indented" in rules


def test_both_sides_statements_are_kept_if_they_are_independent():
    base = function("a = b = 0", "return a, b")
    branch, fix = (base.replace("    return", f"    {line}\n    return") for line in ("a = x", "b = x"))
    assert adapted(base, branch, fix)[0] == function("a = b = 0", "a = x", "b = x", "return a, b")
    assert "no rule" in declined(base, branch, fix.replace("b = x", "b = a"))


def test_an_entry_is_not_put_outside_the_branchs_brackets():
    base = 'names = (\n    "a",\n    "b",\n)\n'
    branch = 'names = frozenset(\n    [\n        "a",\n        "b",\n    ]\n)\n'
    assert "no rule" in declined(base, branch, base.replace('"b",\n', '"b",\n    "c",\n'))


def test_a_name_is_not_defined_twice():
    branch, fix = OTHER + function("return 1"), function("return 2") + OTHER
    assert declined(OTHER, branch, fix) == "the result would define f twice"


def test_a_keyword_is_not_passed_twice():
    base = function("return print(x, x, x)")
    branch, fix = base.replace("x, x, x", "x, x, sep=1, file=x"), base.replace("x, x, x)", "x, x, x, sep=2)")
    assert declined(base, branch, fix) == "the result would pass sep twice"


def test_an_import_goes_with_its_last_use_on_the_branch():
    later = "\n\n" + function("return b(x)", name="later(x)")
    branch = "from m import a, b\n\n\n" + function("b(x)", "return a(x)")
    base = branch.replace("a(x)", "a(x, 1)") + later
    text, rules = adapted(base, branch, base.replace("    b(x)\n", ""))
    assert text == "from m import a\n\n\n" + function("return a(x)")
    assert "imports" in rules


def test_a_new_constant_stays_with_the_others_unless_it_needs_the_branchs_lines():
    base, branch = "A = 1\n", "A = 1\n\n\n" + OTHER
    assert adapted(base, branch, "A = 1\nB = 2\n")[0] == "A = 1\nB = 2\n\n\n" + OTHER
    assert adapted(base, branch, "A = 1\nB = other(2)\n")[0].endswith("B = other(2)\n")


def test_both_sides_may_reword_one_string():
    base = function("raise OSError('tool 4.x needs Python 3.8')")
    branch = base.replace("4.x", "3.x")
    assert adapted(base, branch, base.replace("3.8", "3.9"))[0] == branch.replace("3.8", "3.9")


def test_a_function_that_the_trunk_made_private_gets_the_fix():
    base = function("check(x)", "return x", name="_update(x)")
    fix = base.replace("check(x)", "check(x, strict=True)")
    assert adapted(base, base.replace("_update", "update"), fix)[0] == fix.replace("_update", "update")


def test_a_function_that_the_trunk_made_private_and_rewrote_is_not_dropped():
    base = OTHER + function("check(x)", name="_update(x)")
    branch = OTHER + function("y = [each for each in range(9) if each]", "return sum(y)", name="update(y)")
    assert "in another form" in declined(base, branch, base.replace("check(x)", "check(x, 1)"))


def test_an_attribute_that_the_branchs_class_lacks_is_dropped_beside_unrelated_ones():
    base = 'class A:\n    __slots__ = ("one", "two")\n'
    branch = "class A:\n    checked = False\n"
    assert adapted(base, branch, base.replace('"two"', '"two", "three"')) == (branch, {"dropped"})


def test_brackets_and_split_strings_are_only_formatting():
    base = function("if x or (x.a and x.b):", "    print('one two')")
    branch = function("if (x or x.a and x.b):", "    print('one ' 'two')")
    fix = function("if x.ready:", "    log(x)")
    assert adapted(base, branch, fix) == (fix, {"same-code"})


def test_two_values_for_a_name_conflict_across_a_blank_line():
    base = "def f(x):\n    x.start()\n\n    return x\n"
    branch = "def f(x):\n    x.start()\n    x.mode = 1\n    return x\n"
    assert "no rule" in declined(base, branch, base.replace("\n\n", "\n\n    x.mode = 2\n\n"))


def test_a_new_member_of_a_class_that_the_branch_lacks_is_dropped():
    kept = "@attr.s(frozen=True)\nclass Info:\n    status: int\n"
    base = "class Wrapper:\n    size = 0\n\n\n" + kept.replace("attr.s", "dataclass")
    fix = base.replace("size = 0\n", "size = 0\n    limit = 9\n")
    assert adapted(base, kept, fix) == (kept, {"dropped"})


UNSURE = {
    "a name that the branch also sets in an else": (
        "Base = make(list, 1)\n",
        "if __debug__:\n    Base = make(list, 1)\nelse:\n    Base = list\n",
        "Parent = make(list, 1)\n",
    ),
    "the value of another keyword": (
        function("return wait(x, millis=5)"),
        function("return wait(x, seconds=5)"),
        function("return wait(x, millis=5000)"),
    ),
    "a guard and an action": (
        function("return True"),
        function("x.purge()", "return True"),
        function("if not x.admin:", "    raise PermissionError", "return True"),
    ),
    "a line after the branch's raise": (
        function("x.start()"),
        function("x.start()", "raise ValueError"),
        function("x.start()", "x.state = 1"),
    ),
    "two handlers": (
        function("try:", "    x()", "finally:", "    pass"),
        function("try:", "    x()", "except OSError:", "    y = 1", "finally:", "    pass"),
        function("try:", "    x()", "except FileNotFoundError:", "    z = 1", "finally:", "    pass"),
    ),
    "one value for two members": (
        "class State(IntEnum):\n    OPEN = 1\n",
        "class State(IntEnum):\n    OPEN = 1\n    CLOSED = 2\n",
        "class State(IntEnum):\n    OPEN = 1\n    LATE = 2\n",
    ),
    "a statement that the fix splits": (
        function("feed(Message(x))"),
        function("feed(Message(x), len(x))"),
        function("message = make(Message, (x,))", "feed(message)"),
    ),
    "another function's arguments": (
        function("return take(x)"),
        function("return take(x, 1)"),
        function("return len(x)"),
    ),
    "statements that only the branch has": (
        function("loop = running_loop()", "x.resolver = Resolver(x, loop=loop)"),
        function("loop = get_loop(x)", "x.check()", "x.resolver = Resolver(x, loop=loop)"),
        function("x.start()"),
    ),
    "a variable that the fix does away with": (
        function("host = x.netloc", "print(x)", "print(host)", "return 1"),
        function("host = x.netloc", "print(x)", "print(host)", "return 1", "host = None"),
        function("name = x.netloc  # the host", "print(x)", "print(name)", "return 1"),
    ),
    "a like function that returns something else": (
        function("x.stop(1, 2, 3)", "return x.end()", name="_close_now(x) -> list"),
        function("x.stop(1, 2, 3)", "return x.end()", name="close(x) -> Awaitable"),
        function("x.stop(1, 2, 3)", "return x.end() + [x]", name="_close_now(x) -> list"),
    ),
}


@pytest.mark.parametrize(("base", "branch", "fix"), UNSURE.values(), ids=UNSURE)
def test_shipped_code_is_declined_where_the_fix_could_go_wrong(base, branch, fix):
    assert declined(base, branch, fix)
