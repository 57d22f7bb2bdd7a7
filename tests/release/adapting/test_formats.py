"""Changelogs, settings, and code in languages other than Python."""

import pytest

from .stories import adapted, declined


def versions(template, *parts):
    """The base, the branch and the fix."""
    return [template % part for part in parts]


C = "int f(struct s *p)\n{\n    lock(p);\n%s    return 0;\n}\n"
PROJECT = '[project]\nname = "p"\n%s\n'
UNSURE = {
    "two statements": ("a.c", versions(C, "", "    free(p);\n", "    log(p->name);\n"), "no rule"),
    "words of a statement": ("a.c", versions(C, "    g(1, 1);\n", "    g(0, 1);\n", "    g(1, 2);\n"), "no rule"),
    "the branch's own check": (
        "a.c",
        versions(C, "    trace(p);\n    trace(0);\n", "    trace(p);\n    if (!p) return 1;\n    trace(0);\n", ""),
        "no rule",
    ),
    "a block that the branch lacks": (
        "a.c",
        versions(C, "    if (p->dead)\n        a(p);\n", "", "    if (p->dead)\n        a(p);\n        b(p);\n"),
        "no rule",
    ),
    "a name that the trunk brought": (
        "a.c",
        versions(C, "    int size = 1;\n", "    int len = 1;\n", "    int size = 1;\n    check(size);\n"),
        "would use size",
    ),
    "a key twice": (
        "a.yml",
        ["a:\n  b: 1\n  c: 1\n", "a:\n  t: 5\n  b: 1\n", "a:\n  b: 1\n  c: 1\n  t: 30\n"],
        "a key twice",
    ),
    "an empty range": (
        "pyproject.toml",
        versions(PROJECT % 'dependencies = ["x%s"]', ">=1.26", ">=1.26,<2", ">=2.0.7"),
        "no version meets",
    ),
    "fewer Pythons": (
        "pyproject.toml",
        versions(PROJECT % 'requires-python = ">=%s"', "3.11", "3.8", "3.11.1"),
        "other versions of Python",
    ),
}


@pytest.mark.parametrize(("path", "texts", "reason"), UNSURE.values(), ids=UNSURE)
def test_what_could_go_wrong_is_declined(path, texts, reason):
    assert reason in declined(*texts, path)


def test_an_edit_beside_the_branchs_is_carried_in_any_language():
    texts = versions(C, "    a(p, 1);\n    b(p);\n", "    a(p);\n    b(p);\n", "    a(p, 1);\n    c(p);\n")
    assert adapted(*texts, "a.c") == (C % "    a(p);\n    c(p);\n", {"nearby"})


def test_a_step_does_not_land_in_another_job():
    branch = "jobs:\n  test:\n    steps:\n    - run: pytest\n"
    base = branch + "  docs:\n    steps:\n    - run: make docs\n"
    assert adapted(base, branch, base + "    - run: make deploy\n", "ci.yml") == (branch, {"dropped"})


@pytest.mark.parametrize(
    ("path", "top", "unreleased", "release"),
    [
        ("CHANGELOG.md", "# Changelog\n\n", "## [Unreleased]\n\n### Fixed\n\n", "## 1.0.1\n\n- A leak.\n"),
        ("CHANGES.rst", "Changes\n=======\n\n", "Unreleased\n----------\n\n", "1.0.1\n-----\n\n- A leak.\n"),
    ],
)
def test_an_unreleased_entry_does_not_join_a_release(path, top, unreleased, release):
    base, fix = (f"{top}{unreleased}{entries}\n{release}" for entries in ("- Other.\n", "- Other.\n- A crash.\n"))
    assert adapted(base, top + release, fix, path) == (f"{top}{unreleased}- A crash.\n\n{release}", {"new-section"})
