from types import SimpleNamespace

import pytest

from tests.support.github import faults
from tests.support.github.routes.actions import CI
from tools.release.workflows import land_waiting

from .stories import states


@pytest.fixture
def ci(me, hosted, github):
    me.grow("ab")
    me.stack("submit")
    return CI(github, hosted)


@pytest.fixture
def clock(monkeypatch):
    """Each pause takes no time, and runs the next of `events`."""

    def sleep(seconds):
        clock.now += seconds
        if clock.events:
            clock.events.pop(0)()

    clock = SimpleNamespace(now=0, events=[], sleep=sleep, monotonic=lambda: clock.now)
    monkeypatch.setattr(land_waiting, "time", clock)
    return clock


def report(ci, hosted, state):
    for pull in hosted.pulls.values():
        ci.status(pull.head_sha, "test", state)


def test_wait_lands_once_ci_has_started_and_passed(me, hosted, ci, clock, colleague):
    clock.events = [
        lambda: report(ci, hosted, "pending"),
        lambda: colleague.push_to("main", "Move on", {"z": "z"}),
        lambda: report(ci, hosted, "success"),
    ]
    assert "Waiting: #1 has no checks yet" in me.stack("land", 2, "--wait").err
    assert (clock.now, hosted.bare.subjects("main")[1:]) == (90, ["Move on", "Add a (#1)", "Add b (#2)"])


def test_wait_does_not_wait_long_for_ci_that_never_starts(me, hosted, ci, clock):
    assert "No checks ran" in me.stack("land", 2, "--wait").out
    assert (clock.now, states(hosted)) == (120, ["merged"] * 2)


def test_wait_stops_at_a_failure_at_an_update_and_at_its_timeout(me, hosted, ci, clock):
    def update():
        me.amend(0, {"b": "newer\n"})
        me.stack("submit")
        report(ci, hosted, "success")

    report(ci, hosted, "pending")
    assert "Gave up waiting after 45 seconds" in me.stack("land", 2, "--wait", "--timeout", 45, code=1).out
    clock.events = [update]
    assert "#2 was updated after it was asked to land" in me.stack("land", 2, "--wait", code=1).out
    report(ci, hosted, "pending")
    clock.events = [lambda: ci.status(hosted.pulls[1].head_sha, "test", "failure")]
    assert "#1 has 1 new failure" in me.stack("land", 2, "--wait", code=1).out
    assert (clock.now, states(hosted)) == (105, ["open"] * 2)


def test_a_timeout_without_wait_is_an_error(me, hosted, ci):
    assert "Add --wait" in me.stack("land", 2, "--timeout", 7200, code=2).err
    assert states(hosted) == ["open"] * 2


def test_force_skips_ci_and_says_why_but_skips_no_review(me, hosted, github, ci):
    ci.status(hosted.pulls[1].head_sha, "test", "failure")
    ci.status(hosted.pulls[2].head_sha, "test", "pending")
    assert "needs a reason" in me.stack("land", 2, "--force", " ", code=2).err
    assert "not both" in me.stack("land", 2, "--force", "why", "--wait", code=2).err
    me.write({"rlrelease.toml": "[stack]\napprovals = 1\n"})
    writes = github.writes
    assert "0 approvals" in me.stack("land", 2, "--force", "the runners are down", code=1).out
    me.write({"rlrelease.toml": ""})
    me.stack("land", 2, "--force", "the runners are down", "--dry-run")
    assert github.writes == writes

    result = me.stack("land", 2, "--force", "the runners are down", "--json").json

    assert ([each["pr"] for each in result["overridden"]], states(hosted)) == ([1, 2], ["merged"] * 2)
    posted = [call.json["body"] for call in github.calls if call.method == "POST" and "comments" in call.path]
    assert ["the runners are down" in body for body in posted] == [True, True]


def test_force_lands_though_ci_cannot_be_read(me, hosted, github, ci):
    github.fail(faults.status(500), on="actions/runs", times=100)
    me.stack("land", 2, code=2)
    assert "could not be read" in me.stack("land", 2, "--force", "Actions is down").out
    assert states(hosted) == ["merged"] * 2
