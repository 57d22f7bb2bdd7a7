"""How many requests `triage pr` makes over a long trunk, and that saving them changes no verdict."""

from dataclasses import dataclass

import pytest

from tests.support.github.routes.actions import CI

from .stories import junit, log, verdicts

BOOM = "ValueError: boom"
COMMITS = 300


@dataclass
class World:
    repo: object
    github: object
    ci: CI
    trunk: list
    """Newest first, so that a position is a distance from the base."""
    head: str

    def fill(self, run, failing=None, cells=1, attempt=1):
        for cell in range(cells):
            report = {
                f"junit-3.{cell}": {"junit.xml": junit(**{"test_a": None, **({failing: BOOM} if failing else {})})}
            }
            state, text = ("failure", log(**{failing: BOOM})) if failing else ("success", "")
            run.job(f"test (3.{cell})", state, text, attempt, report)
        return run

    def tell(self, red, failing="test_a", cells=1):
        """The trunk fails at the distances in `red`, and the head fails test_a."""
        runs = {}
        for distance, commit in reversed(list(enumerate(self.trunk))):
            runs[distance] = self.fill(self.ci.run(commit), failing if distance in red else None, cells)
        self.fill(self.ci.run(self.head, event="pull_request", branch="topic"), "test_a", cells)
        return runs

    def judge(self):
        """The outcome, and the number of requests."""
        before = len(self.github.calls)
        outcome = self.repo.release("triage", "pr", "1", "--comment", "--json", code=None)
        return outcome, len(self.github.calls) - before


@pytest.fixture
def world(repo, github):
    commit = "commit refs/heads/main\ncommitter Dev <dev@example.invalid> {} +0000\ndata 5\nStep\n"
    repo.git("fast-import", "--quiet", input="".join(commit.format(10**9 + n) for n in range(COMMITS)).encode())
    repo.git("switch", "-qc", "topic", "main")
    head = repo.commit("A change")
    hosted = github.host(repo, by_path=True)
    hosted.open_pull("topic")
    return World(repo, github, CI(github, hosted), repo.git("rev-list", "main").split(), head)


@pytest.mark.parametrize(
    ("one_red_in", "cells", "verdict"), [(10, 6, "flaky"), (1, 6, "broken-trunk"), (4, 12, "flaky"), (1000, 6, "new")]
)
def test_a_cold_run_takes_under_250_requests(world, one_red_in, cells, verdict):
    world.tell(range(one_red_in - 1, COMMITS, one_red_in), cells=cells)
    outcome, requests = world.judge()
    assert requests < 250
    assert verdicts(outcome) == {"test_a": verdict}
    assert any("only within" in note for note in outcome.json["notes"]) == (verdict != "new")

    again, requests = world.judge()
    assert (again.json, requests < 30) == (outcome.json, True)


def test_distant_blips_are_found_and_rated_as_if_every_run_had_been_read(world):
    world.tell([150, 280])
    outcome, requests = world.judge()
    assert "2 of 300 tries" in outcome.json["failures"][0]["evidence"]
    assert requests < 50
    assert world.judge()[0].json == outcome.json


def test_a_distant_retry_proves_a_flake_behind_more_failures_than_can_be_read(world):
    runs = world.tell(range(1, 200), failing="test_other")
    runs[290].jobs.clear()
    runs[290].artifacts.clear()
    world.fill(world.fill(runs[290], "test_a"), attempt=2)
    outcome, requests = world.judge()
    assert (verdicts(outcome), requests < 250) == ({"test_a": "flaky"}, True)


def test_long_breakages_are_not_cut_into_blips(world):
    world.tell([distance for distance in range(COMMITS) if distance % 10 > 5], cells=3)
    assert verdicts(world.judge()[0]) == {"test_a": "new"}


def test_no_pass_is_inferred_for_a_job_that_the_passing_runs_skip(world):
    for distance, run in world.tell([100, 102]).items():
        if distance < 99 and distance != 50:
            run.jobs[0]["conclusion"] = "skipped"
    assert "2 of 202 tries" in world.judge()[0].json["failures"][0]["evidence"]


def test_near_the_rate_limit_enough_is_left_to_post_the_report(world, github):
    world.tell(range(9, COMMITS, 10), cells=6)
    github.limits.remaining = 70
    outcome, _ = world.judge()
    assert (github.limits.refusals, outcome.code) == (0, 1)
    assert outcome.json["comment_url"]
    assert "nearly used up" in outcome.json["notes"][0]


def test_fetch_fills_the_history_a_part_at_a_time(world, github):
    world.tell(range(9, COMMITS, 10))
    first = world.repo.release("triage", "fetch", "--json").json
    assert len(github.calls) < 230
    assert 0 < first["unread"] < first["runs"] == COMMITS
    assert "holds 300 of 300 runs of main" in world.repo.release("triage", "fetch").out

    outcome, requests = world.judge()
    assert "29 of 299 tries" in outcome.json["failures"][0]["evidence"]
    assert (outcome.json["notes"], requests < 25) == ([], True)
