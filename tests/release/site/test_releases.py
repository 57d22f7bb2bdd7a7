import pytest

from .reading import build


@pytest.mark.parametrize(
    ("settings", "branch"),
    [("", "release/0.6.1"), ("", "0.6.x"), ("branch = 'demo-{series}'", "demo-0.6"), ("branch = 'stable'", "stable")],
)
def test_a_series_lists_what_is_picked_waiting_and_in_conflict(repo, settings, branch):
    repo.commit("Start", {"a": "old\n", "rlrelease.toml": settings})
    repo.git("tag", "v0.6.0")
    repo.git("branch", branch)
    repo.git("branch", "bump-numpy-2.1")
    repo.commit("[Feature] Rework (#1)", {"a": "new\n"})
    conflicting = repo.commit("[BugFix] Mend the rework (#2)", {"a": "mended\n"})
    for number in (3, 4):
        repo.commit(f"[BugFix] Picked (#{number})", {str(number): ""})
        repo.release("pick", number, "--onto", branch)
    repo.git("tag", "v0.6.1", f"{branch}~")
    waiting = repo.commit("fix: close the file (#5)", {"c": ""})

    page = build(repo).open("releases.html")

    assert page.texts("h2, h3") == ["0.6", "In conflict (1)", "Waiting (1)", "Picked (2)"]
    assert page.texts("li") == [
        f"{conflicting[:9]} [BugFix] Mend the rework (#2) conflicts in a",
        f"{waiting[:9]} fix: close the file (#5)",
        f"{repo.sha(branch)[:9]} [BugFix] Picked (#4) not released",
        f"{repo.sha('v0.6.1')[:9]} [BugFix] Picked (#3) v0.6.1",
    ]


def test_each_of_the_newest_series_has_its_highest_branch(repo):
    repo.commit("Start", {"rlrelease.toml": "[site]\nseries = 2\n"})
    for version in ("0.8.0", "0.9.1", "0.9.2", "0.10.0"):
        repo.git("branch", f"release/{version}")
    assert build(repo).open("releases.html").texts("section p code") == ["release/0.10.0", "release/0.9.2"]
