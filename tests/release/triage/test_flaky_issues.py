"""`triage quarantine issues` against the fake GitHub."""

import pytest

from tests.support.github import faults
from tests.support.github.routes import comments

from .stories import junit


@pytest.fixture
def hosted(repo, github):
    repo.commit("Start", {"rlrelease.toml": "[triage]\nrelease-after = 2\n"})
    return github.host(repo, by_path=True)


def work(repo, *, flaky=(), tests=("test_a", "test_b")):
    """A commit at which some tests pass only on the second attempt."""
    repo.commit("Work")
    for attempt, failing in enumerate((flaky, ()) if flaky else ((),), 1):
        messages = {name: "OSError: ask @someone ```" if name in failing else None for name in tests}
        (report := repo.path.parent / "junit.xml").write_text(junit(**messages))
        repo.release("triage", "ingest", report, "--commit", "HEAD", "--job", "test", "--attempt", attempt)


def sync(repo, *flags):
    changes = repo.release("triage", "quarantine", "issues", "--json", *flags).json["changes"]
    return [(each["action"], each["test"].rpartition("::")[2]) for each in changes]


def test_an_issue_is_opened_once_closed_and_reopened(repo, hosted, github):
    work(repo, flaky=["test_a"])
    assert (sync(repo, "--dry-run"), github.writes) == ([("open", "test_a")], [])
    assert (sync(repo), sync(repo)) == ([("open", "test_a")], [])
    [issue] = hosted.records["issues"].values()
    assert "````\nOSError: ask @someone ```\n````" in issue["body"]
    issue["title"] = "A better title"

    # It failed half of its tries, so two passes could be luck.
    for _ in range(2):
        work(repo)
    assert sync(repo) == []
    for _ in range(6):
        work(repo)
    assert (sync(repo), sync(repo)) == ([("close", "test_a")], [])
    assert (issue["state"], len(comments.on(hosted, 1))) == ("closed", 1)

    issue["closed_at"] = "2001-01-01T00:00:00Z"
    work(repo, flaky=["test_a"])
    assert (sync(repo), issue["state"], len(hosted.records["issues"])) == ([("reopen", "test_a")], "open", 1)


@pytest.mark.parametrize(("reason", "year"), [("completed", 2999), ("not_planned", 2001)])
def test_an_issue_that_someone_closed_stays_closed(repo, hosted, reason, year):
    work(repo, flaky=["test_a"])
    sync(repo)
    hosted.records["issues"][1].update(state="closed", state_reason=reason, closed_at=f"{year}-01-01T00:00:00Z")

    assert sync(repo) == []


def test_the_limit_spreads_issues_over_runs_and_a_long_id_fits(repo, hosted):
    tests = ("test_a", f"test_b[{'--> ' * 200}]")
    work(repo, flaky=tests, tests=tests)

    assert [sync(repo, "--limit", "1") for _ in range(3)] == [[("open", tests[0])], [("open", tests[1])], []]


def test_a_lost_answer_opens_no_second_issue(repo, hosted, github, clock):
    work(repo, flaky=["test_a"])
    github.fail(faults.drop(), on="POST .*/issues$", after=True)

    sync(repo)

    assert len(hosted.records["issues"]) == 1


def test_a_token_that_cannot_label_stops_at_the_first_issue(repo, hosted):
    work(repo, flaky=["test_a", "test_b"])
    hosted.records["readers"]["maintainer"] = True

    assert "dropped the label" in repo.release("triage", "quarantine", "issues", code=2).err
    assert len(hosted.records["issues"]) == 1
