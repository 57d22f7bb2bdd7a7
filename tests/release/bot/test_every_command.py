"""Each command against a refused user, a repeated event, and a failure at each of its calls to GitHub."""

import itertools
import re
import time

import pytest

from tests.support.community import BOT, CI_FILE, Community, failing
from tests.support.github import faults
from tests.support.github.routes import labels
from tests.support.github.routes.reruns import finish
from tools.release.hygiene.agreement import SENTENCE

BREAK = failing(test_a="KeyError: 'lr'")


def passing(team):
    return team.ready("a")


def failed(team):
    team.approve(team.open("a"))
    team.test(1, tests=BREAK)
    return 1


def stacked(team):
    return team.stack("a", "b")[-1]


def behind(team):
    team.ready("a")
    team.push("main", {"b": "b\n"})
    return 1


def stacked_and_behind(team):
    team.stack("a")
    team.push("main", {"b": "b\n"})
    return 1


def with_a_queue(team):
    team.push("main", {"rlrelease.toml": "[merge]\nqueue = true\n", **CI_FILE})
    return team.ready("a")


def waiting(team):
    team.test(team.ready("a"), tests="in_progress")
    return team.say(1, "@rlbot merge").number


def landed(team):
    team.push("release/0.6", {"old": "old\n"}, start="main")
    return team.landed("a")


def with_a_label(team):
    labels.create(team.hosted, "bug")
    return team.open("a")


def unsigned(team):
    team.push("main", {"rlrelease.toml": "[pulls]\nagreement = 'https://example.invalid/cla'\n"})
    return team.open("a", by="maintainer")


COMMANDS = {
    "merge": (passing, "@rlbot merge"),
    "merge -i": (failed, "@rlbot merge -i"),
    "merge -f": (failed, "@rlbot merge -f 'lint is down'"),
    "merge -r": (behind, "@rlbot merge -r"),
    "merge a stack": (stacked, "@rlbot merge"),
    "merge into the queue": (with_a_queue, "@rlbot merge"),
    "cancel": (waiting, "@rlbot cancel"),
    "revert": (landed, "@rlbot revert -m 'It broke' -c weird"),
    "rebase": (behind, "@rlbot rebase"),
    "rebase a stack": (stacked_and_behind, "@rlbot rebase"),
    "cherry-pick": (landed, "@rlbot cherry-pick --onto release/0.6 -c docs"),
    "label": (with_a_label, "@rlbot label bug"),
    "rerun": (failed, "@rlbot rerun"),
    "triage": (failed, "@rlbot triage"),
    "help": (passing, "@rlbot help"),
    "sign": (unsigned, SENTENCE),
}


@pytest.fixture
def scene(github, tmp_path):
    """Makes a new repository in which the command has been written, and not yet delivered."""
    numbers = itertools.count()

    def make(name, by="maintainer"):
        folder = f"repo{next(numbers)}"
        team = Community(github, tmp_path / folder, slug=f"acme/{folder}")
        prepare, text = COMMANDS[name]
        return team, team.write(prepare(team), text, by)

    return make


def effects(team):
    """All that has happened, apart from comments and reactions, in a form that two repositories can share."""
    hosted = team.hosted
    return {
        "branches": {name: (hosted.bare.subjects(name), team.files(name)) for name in hosted.branches()},
        "pulls": [(pull.head, pull.state, pull.merged, list(pull.labels)) for pull in hosted.pulls.values()],
        "issues": [issue["title"] for issue in hosted.records["issues"].values() if issue["state"] == "open"],
        "attempts": [run.as_json()["run_attempt"] for run in hosted.records["runs"].values()],
        "statuses": sorted(status["state"] for status in hosted.records["statuses"].values()),
    }


def result(team, command):
    ours = [each["body"] for each in team.hosted.records["comments"].values() if each["user"]["login"] == BOT]
    headlines = [re.sub(r"[0-9a-f]{40}", "HASH", body.split("\n")[1]) for body in ours]
    return effects(team), sorted(headlines), command.reactions


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("help", "sign")])
def test_a_user_without_write_access_is_refused(scene, name):
    team, command = scene(name, by="member")
    # The event's own word on its author counts for nothing.
    command.event[1]["comment"]["author_association"] = "OWNER"
    team.hosted.records["permissions"]["member"] = "read"
    before = effects(team), team.hosted.bare.git("for-each-ref")

    team.deliver(command.event, code=1)
    team.hosted.records["permissions"]["member"] = "write"
    team.deliver(command.event)

    assert (effects(team), team.hosted.bare.git("for-each-ref")) == before
    assert (command.reactions, "needs write permission" in command.reply) == (["-1"], True)


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_an_event_that_is_delivered_again_does_nothing_more(scene, name):
    team, command = scene(name)
    untouched = result(team, command)
    team.deliver(command.event)
    assert result(team, command) != untouched
    # What the command did is undone or over, so doing it again would show.
    team.hosted.pulls[1].labels.clear()
    if name == "rerun":
        finish(*team.hosted.records["runs"].values(), tests=BREAK)
    if name.startswith("rebase"):
        team.push("main", {"later": "later\n"})
    once = result(team, command), team.hosted.branches()

    team.runner = team.new_runner()
    team.deliver(command.event)

    assert (result(team, command), team.hosted.branches()) == once


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_two_deliveries_at_once_act_once(scene, name):
    alone, command = scene(name)
    alone.deliver(command.event)
    team, twice = scene(name)

    assert team.deliver_at_once(twice.event, twice.event) == [0, 0]

    assert result(team, twice) == result(alone, command)


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_after_a_failure_at_any_call_the_same_event_finishes_the_work(scene, github, monkeypatch, name):
    """GitHub goes down at each call in turn. It then does so again, just after each write has taken effect."""
    team, command = scene(name)
    team.deliver(command.event)
    expected = result(team, command)
    now, delay = time.time, 0
    monkeypatch.setattr(time, "time", lambda: now() + delay)

    for takes_effect in (False, True):
        team, command = scene(name)
        team.runner.git("remote", "set-url", "--push", "origin", f"{team.hosted.url}.git")
        sweep = github.inject(faults.Sweep(faults.status(502), after=takes_effect))
        while (outcome := team.deliver(command.event, code=None)) and sweep.is_down:
            assert outcome.code in (0, 2), f"{sweep.failed[-1]}: {outcome.out}"
            sweep.recover()
            delay += 90  # Until the job is run again.
        github.heal()
        assert (outcome.code, result(team, command)) == (0, expected)
        assert len(sweep.failed) >= 2
