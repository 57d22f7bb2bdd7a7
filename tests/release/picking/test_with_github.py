"""What GitHub adds to picking: stacks, open pull requests, labels, pushes and backport pull requests."""

import pytest

from tests.support.github import faults

from .stories import BRANCH, edit, ghstack, on, pick, picked


@pytest.fixture
def hosted(repo, github):
    return github.host(repo)


def submit(repo, hosted, titles):
    """Open a stack as ghstack does, and return its commits, which are on no local branch."""
    first, shas = len(hosted.pulls) + 1, []
    numbers = range(first, first + len(titles))
    repo.git("switch", "-q", "--detach", "main")
    for number, title in zip(numbers, titles, strict=True):
        shas.append(repo.commit(ghstack(title, number), {f"{number}.txt": title}))
        stem = f"refs/heads/gh/ann/{number}"
        repo.git("push", "-q", hosted.bare.path, f"HEAD^:{stem}/base", f"HEAD:{stem}/head", f"HEAD:{stem}/orig")
        items = "".join(f"* {'__->__ ' * (other == number)}#{other}\r\n" for other in reversed(numbers))
        body = f"Stack from [ghstack](https://github.com/ezyang/ghstack) (oldest at bottom):\r\n{items}"
        hosted.open_pull(f"gh/ann/{number}/head", f"gh/ann/{number}/base", title, body)
    repo.git("switch", "-q", "main")
    return shas


def land(repo, shas, hour):
    repo.git("cherry-pick", *shas, env={"GIT_COMMITTER_DATE": f"2025-01-01T{hour:02}:00:00Z"})


def stack(answer):
    report = answer["picks"][-1]["stack"]
    return report["known_from"], [entry["pr"] for entry in report["left_out"]]


def test_github_knows_a_stack_that_landed_in_pieces(repo, hosted):
    bottom, middle, top = submit(repo, hosted, ["Bottom", "Middle", "Top"])
    land(repo, [bottom], hour=1)
    edit(repo, "In between", 1, "other")
    land(repo, [middle, top], hour=2)
    assert stack(pick(repo, "3", "--dry-run")) == ("forge", [1, 2])
    assert stack(pick(repo, "2", "--stack")) == ("forge", [])
    assert picked(repo) == ["Bottom", "Middle"]


@pytest.mark.parametrize("fault", [faults.status(502), faults.drop(), faults.secondary_limit(60)])
def test_without_github_the_history_tells_what_landed_together(repo, hosted, github, clock, fault):
    land(repo, submit(repo, hosted, ["Another stack"]), hour=1)
    land(repo, submit(repo, hosted, ["Bottom", "Top"]), hour=2)
    github.fail(fault, times=99)
    assert stack(pick(repo, "3", "--dry-run")) == ("history", [2])
    assert "from the history; --stack brings them" in repo.release("pick", "3", "--onto", BRANCH, "--dry-run").out
    pick(repo, "3", "--stack")
    assert picked(repo) == ["Bottom", "Top"]
    assert clock.waits == []


def test_an_open_pull_request_is_picked_from_its_orig_branch(repo, hosted):
    bottom, _, _ = submit(repo, hosted, ["Bottom", "Middle", "Top"])
    land(repo, [bottom], hour=1)
    assert stack(pick(repo, "3", "--dry-run")) == ("forge", [1, 2])
    assert pick(repo, "3", "--stack")["picks"][0]["source"] == repo.sha("main")
    assert picked(repo) == ["Bottom", "Middle", "Top"]


def test_offline_an_open_pull_request_comes_from_the_last_fetch(repo, hosted, github):
    (orig,) = submit(repo, hosted, ["Fix it"])
    repo.git("fetch", "-q")
    github.fail(faults.drop(), times=99)
    assert pick(repo, "1")["picks"][0]["source"] == orig
    land(repo, [orig], hour=1)
    assert pick(repo, "1")["picks"][0]["status"] == "present"


def test_an_open_pull_request_that_shows_other_code_is_refused(repo, hosted):
    (orig,) = submit(repo, hosted, ["Fix it"])
    repo.git("switch", "-q", "--detach", orig)
    repo.commit("An accepted suggestion", {"1.txt": "better"})
    repo.git("push", "-q", "origin", "HEAD:gh/ann/1/head")
    assert "shows other code" in pick(repo, "1", code=1)["error"]


def test_a_pull_request_merged_by_rebasing_is_found_through_github(repo, hosted):
    repo.git("switch", "-qc", "topic")
    commits = [edit(repo, "One", 1, "one"), edit(repo, "Two", 1, "two")]
    repo.git("push", "-q", "origin", "topic")
    pull = hosted.open_pull("topic")
    assert "has not landed" in pick(repo, "1", code=2)["error"]
    repo.git("switch", "-q", "main")
    edit(repo, "Unrelated", 1, "other", "b.txt")
    land(repo, commits, hour=1)
    pull.state, pull.merge_commit = "closed", repo.sha("main")
    pick(repo, "1")
    assert picked(repo) == ["One", "Two"]


def test_a_url_of_another_repository_is_not_taken_for_ours(repo, hosted):
    edit(repo, "Fix it (#12)", 1, "fixed")
    assert "another repository" in pick(repo, "https://github.com/acme/other/pull/12", code=2)["error"]


def test_candidates_by_label(repo, hosted):
    land(repo, submit(repo, hosted, ["Wanted", "Not wanted"]), hour=1)
    hosted.pulls[1].labels, hosted.pulls[1].state = ["needs backport"], "closed"
    answer = repo.release("candidates", "--onto", BRANCH, "--label", "needs backport", "--json").json
    assert [entry["pr"] for entry in answer["candidates"]] == [1]


@pytest.mark.parametrize("flags", [("--label", "bug, needs backport"), ("--label", "bug", "--label", "needs backport")])
def test_any_of_several_labels_is_enough(repo, hosted, flags):
    land(repo, submit(repo, hosted, ["One", "Two", "Three"]), hour=1)
    for number, label in enumerate(["bug", "docs", "needs backport"], 1):
        hosted.pulls[number].labels, hosted.pulls[number].state = [label], "closed"
    answer = repo.release("candidates", "--onto", BRANCH, *flags, "--json").json
    assert [entry["pr"] for entry in answer["candidates"]] == [1, 3]


def test_push(repo, hosted):
    edit(repo, "Fix it (#12)", 1, "fixed")
    pick(repo, "12", "--push", "--dry-run")
    assert hosted.branches()[BRANCH] == repo.sha("v0.6.0")
    assert pick(repo, "12", "--push")["tip"] == hosted.branches()[BRANCH] == repo.sha(BRANCH) != repo.sha("v0.6.0")
    assert "it was pushed" in repo.release("undo", code=1).err


def test_push_never_overwrites_what_someone_else_pushed(repo, hosted, tmp_path):
    other = hosted.bare.clone(tmp_path / "other")
    with on(other, BRANCH):
        theirs = edit(other, "Theirs", 20, "theirs")
        other.git("push", "-q")
    edit(repo, "Fix it (#12)", 1, "fixed")
    assert "fetch and run" in pick(repo, "12", "--push", code=1)["error"]
    assert (hosted.branches()[BRANCH], picked(repo)) == (theirs, [])
    pick(repo, "12")
    repo.git("fetch", "-q")
    assert "diverged" in pick(repo, "12", "--push", code=1)["error"]
    assert hosted.branches()[BRANCH] == theirs


def test_a_backport_pull_request_is_opened_once_whatever_fails(repo, hosted, github):
    edit(repo, "Fix @everyone's bug (#12)", 1, "fixed")
    github.fail(faults.status(502), on="POST .*/pulls", times=99)
    pick(repo, "12", "--pr", code=2)
    github.heal()
    answers = [pick(repo, "12", "--pr") for _ in range(2)]
    (pull,) = hosted.pulls.values()
    assert (pull.head, pull.base) == ("backport/0.6.1/12", BRANCH)
    assert "@everyone" not in pull.body
    assert {answer["pull_request"] for answer in answers} == {f"{hosted.url}/pull/1"}
    assert hosted.bare.sha(f"{pull.head}^{{tree}}") == repo.sha("main^{tree}")
    assert hosted.branches()[BRANCH] == repo.sha(BRANCH) == repo.sha("v0.6.0")


def test_a_backport_pull_request_says_what_was_adapted(repo, hosted):
    edit(repo, "Feature (#11)", 1, "feature")
    edit(repo, "Fix (#12)", 2, "fixed")
    pick(repo, "12", "--pr", "--adapt")
    (pull,) = hosted.pulls.values()
    assert "It conflicted, and was adapted in 1 place" in pull.body
    assert "nearby" in pull.body


@pytest.mark.parametrize("flag", ["--push", "--pr"])
def test_with_no_remote_nothing_is_picked(repo, flag):
    edit(repo, "Fix it (#12)", 1, "fixed")
    assert "no remote" in pick(repo, "12", flag, code=2)["error"]
    assert picked(repo) == []
