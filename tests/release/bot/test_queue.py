"""The merge queue, through events."""

import time

import pytest

from tests.support.community import CI_FILE, failing
from tests.support.github import faults
from tests.support.github.routes import issues, reviews

pytestmark = pytest.mark.slow

BREAK, FLAKE = failing(test_a="KeyError: 'lr'"), failing(test_f="OSError: busy")


def enqueue(team, *names):
    numbers = [team.ready(name) for name in names]
    return [team.say(number, "@rlbot merge") for number in numbers]


def fails_with(*names):
    return lambda files: {"tests": BREAK if set(names) <= set(files) else "success"}


def marks(commands):
    return "".join(command.reply[0] for command in commands)


def test_what_arrives_during_a_run_is_tested_together_on_top_of_the_trunk(queued):
    commands = enqueue(queued, "a", "b", "c")
    assert (marks(commands), queued.files()) == ("⏳⏳⏳", [])
    assert queued.drain(fails_with("nothing")) == [["a"], ["a", "b", "c"]]
    assert queued.hosted.bare.subjects("main")[1:] == ["Add a (#1)", "Add b (#2)", "Add c (#3)"]
    assert (marks(commands), "rlbot/queue/main" in queued.hosted.branches()) == ("✅✅✅", False)


def test_a_batch_that_fails_is_split_and_only_the_culprit_leaves(queued):
    commands = enqueue(queued, "a", "b", "c", "d", "e")
    queued.drain(fails_with("b", "d"))
    assert (queued.files(), marks(commands)) == (["a", "b", "c", "e"], "✅✅✅❌✅")
    assert "fails every time" in commands[3].reply


def test_a_flake_throws_nobody_out(queued):
    outcomes = iter([FLAKE, FLAKE, "success"])
    commands = enqueue(queued, "a")
    queued.drain(lambda files: {"tests": next(outcomes)})
    assert marks(commands) == "✅"


def test_a_failure_that_the_trunk_shows_is_excused(queued):
    queued.ci.run(queued.hosted.branches()["main"]).job("tests", "failure", BREAK)
    enqueue(queued, "a")
    assert (queued.drain(fails_with()), queued.files()) == ([["a"]], ["a"])


def test_a_trunk_that_fails_by_itself_holds_the_queue_until_it_is_mended(queued):
    commands = enqueue(queued, "a", "b")
    queued.drain(fails_with())
    assert (queued.files(), marks(commands)) == ([], "⏳⏳")
    assert "waits for main to be mended" in commands[0].reply
    enqueue(queued, "fix")
    queued.drain(lambda files: {"tests": "success" if "fix" in files else BREAK})
    assert queued.files() == ["a", "b", "fix"]


def test_a_result_does_not_count_once_the_trunk_has_moved(queued):
    commands = enqueue(queued, "a")
    queued.push("main", {"rival": "rival\n"})
    assert queued.drain(fails_with("a", "rival"))[:2] == [["a"], ["a", "rival"]]
    assert (queued.files(), marks(commands)) == (["rival"], "❌")


@pytest.mark.parametrize("change", ["push", "dismissal"])
def test_nothing_of_a_batch_lands_if_one_member_is_no_longer_allowed(queued, change):
    commands = enqueue(queued, "a", "b", "c")
    queued.finish(queued.batch())
    if change == "push":
        queued.push("c", {"c": "other\n"})
    else:
        reviews.add(queued.hosted, 3, "reviewer", "DISMISSED")
    queued.finish(queued.batch())
    assert queued.files() == ["a"]
    assert queued.drain(fails_with("nothing")) == [["a", "b"]]
    assert (queued.files(), marks(commands)[:2]) == (["a", "b"], "✅✅")


def test_of_two_that_conflict_the_first_lands(queued):
    numbers = [queued.ready("a"), queued.ready("b", {"x": "b\n"}), queued.ready("c", {"x": "c\n"})]
    commands = [queued.say(number, "@rlbot merge") for number in numbers]
    queued.drain(fails_with("nothing"))
    assert (marks(commands), "conflicts with main in x" in commands[2].reply) == ("✅✅❌", True)


def test_two_requests_for_one_stack_share_a_batch(queued):
    enqueue(queued, "a")
    commands = [queued.say(number, "@rlbot merge") for number in queued.stack("b", "c")]
    assert queued.drain(fails_with("nothing")) == [["a"], ["a", "b", "c"]]
    assert (queued.hosted.bare.subjects("main")[2:], marks(commands)) == (["Add b (#2)", "Add c (#3)"], "✅✅")


def test_what_one_request_ignores_is_not_ignored_for_others(queued):
    enqueue(queued, "a")
    queued.test(queued.ready("b"), tests=BREAK)
    queued.say(2, "@rlbot merge -i")
    enqueue(queued, "c")
    tested = queued.drain(lambda files: {"tests": BREAK if files == ["a", "b"] else "success"})
    assert (tested, queued.files()) == ([["a"], ["a", "b"], ["a", "b", "c"]], ["a", "b", "c"])


def test_an_incident_holds_a_batch_that_has_passed(queued):
    [command] = enqueue(queued, "a")
    incident = issues.add(queued.hosted, "Down", "MERGE BLOCKING", ["ci: sev"])
    queued.finish(queued.batch())
    assert (queued.files(), "incident" in command.reply) == ([], True)
    incident["state"] = "closed"
    queued.tick()
    assert queued.files() == ["a"]


def test_a_batch_is_started_once_and_again_if_that_failed(queued, github):
    github.fail(faults.status(403), on="dispatches")
    command = queued.say(queued.ready("a"), "@rlbot merge", code=2)
    for _ in range(2):
        queued.deliver(command.event)
    assert queued.drain(fails_with("nothing")) == [["a"]]


def test_a_batch_that_never_reports_lands_nothing(queued, monkeypatch):
    [command] = enqueue(queued, "a")
    later = time.time() + 401 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    queued.tick()
    assert (queued.files(), "waited 400 minutes" in command.reply) == ([], True)


def test_a_workflow_that_cannot_be_started_is_named_and_one_that_writes_is_not_started(queued):
    labeller = "name: Labeller\non: [pull_request, workflow_dispatch]\njobs: {a: {permissions: {issues: write}}}"
    queued.hosted.records["workflows"]["Labeller"] = 2
    queued.push("main", {".github/workflows/labeller.yml": labeller})

    def labelled(name):
        number = queued.ready(name)
        queued.ci.run(queued.hosted.pulls[number].head_sha, "Labeller", "pull_request").job("label", "success")
        return number

    queued.say(labelled("a"), "@rlbot merge")
    assert queued.drain(fails_with("nothing")) == [["a"]]
    queued.push("main", dict.fromkeys(CI_FILE, "on: pull_request"))
    assert "cannot start .github/workflows/ci.yml" in queued.say(labelled("b"), "@rlbot merge", code=1).reply


def test_commands_at_once_are_all_kept(queued):
    commands = [queued.write(queued.ready(name), "@rlbot merge") for name in "abc"]
    queued.deliver_at_once(*(command.event for command in commands))
    assert len(queued.drain(fails_with("nothing"))) <= 2
    assert (queued.files(), marks(commands)) == (["a", "b", "c"], "✅✅✅")
