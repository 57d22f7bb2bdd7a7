"""Labels, the linked issue, the contributor agreement and the sign-off. Also `rerun` and `triage`."""

import json

import pytest

from tests.support.community import failing
from tests.support.github.routes import issues, labels
from tests.support.github.routes.reruns import queued
from tools.release.hygiene.agreement import SENTENCE

from .test_merge import refusal

AGREEMENT = "[pulls]\nagreement = 'https://example.invalid/cla'\n"


def status(team, number, name):
    return team.hosted.records["statuses"][team.hosted.pulls[number].head_sha, f"rlbot / {name}"]["state"]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("[BugFix] Clip it", ["bug"]),
        ("[Feature, Doc] Add it", ["documentation", "enhancement"]),
        ("feat(envs)!: add it", ["breaking", "enhancement"]),
        ("perf: speed it up", ["performance"]),
        ("[backport 0.6] [ci: sev] [no issue] Mine", []),
        ("Fix it", []),
    ],
)
def test_a_title_gives_the_labels_of_its_kinds(team, title, expected):
    labels.create(team.hosted, "bug", "documentation", "enhancement", "security", "backport 0.6", "no issue")
    team.tell(team.open("a", title=title), "opened")
    assert (sorted(team.hosted.pulls[1].labels), team.said_by_bot(1)) == (expected, [])


def test_paths_give_labels_and_one_that_was_taken_off_stays_off(start):
    team = start("[pulls]\nkind-labels = {fix = 'Fixes'}\npath-labels = {docs = ['docs/**'], core = ['src/**']}\n")
    team.tell(team.open("a", {"docs/a.md": ""}, title="[BugFix] A typo"), "opened")
    assert team.hosted.pulls[1].labels == ["Fixes", "docs"]
    labels.take_off(team.hosted, 1, "docs", "maintainer")
    before, after = team.hosted.pulls[1].head_sha, team.push("a", {"src/a.py": ""})
    team.tell(1, "synchronize", before=before, after=after)
    assert team.hosted.pulls[1].labels == ["Fixes", "core"]


def test_a_linked_issue(start):
    team = start("[pulls]\nlinked-issue = true\n")
    pull = team.hosted.pulls[team.ready("a")]
    issues.add(team.hosted, "It crashes")
    bodies = {"See #2": "failure", "<!-- Fixes #2 -->": "failure", "Fixes #1": "failure", "Fixes #9": "failure"}
    for pull.body, state in {"Closes: #2": "success", f"fixes {team.hosted.url}/issues/2": "success", **bodies}.items():
        team.tell(1, "edited", changes={})
        assert status(team, 1, "linked issue") == state, pull.body
    assert "links no issue" in refusal(team, 1)
    team.label(1, "no issue")
    assert status(team, 1, "linked issue") == "success"
    labels.take_off(team.hosted, 1, "no issue", "maintainer")
    issues.add_event(team.hosted, 1, "connected", "maintainer")
    team.say(1, "@rlbot merge")
    assert team.files() == ["a"]


def test_each_author_signs_once_by_a_comment(start):
    team = start(AGREEMENT)
    team.open("a")
    team.push("a", {"more": "more\n"}, by="friend")
    team.approve(1)
    team.tell(1, "opened")
    [asked] = team.said_by_bot(1)
    assert ("not signed by author, friend" in asked, SENTENCE in asked) == (True, True)

    team.say(1, SENTENCE, by="stranger")
    team.say(1, f"> {SENTENCE}", by="friend")
    signed = team.say(1, SENTENCE, by="author")
    team.deliver(signed.event)
    assert "not signed by friend" in refusal(team, 1, "merge -f 'in a hurry'")
    team.say(1, f"{SENTENCE}.", by="friend")

    recorded = json.loads(team.hosted.bare.git("show", "rlbot/signatures:signatures.json"))["signatures"]
    assert [each["login"] for each in recorded] == ["author", "friend"]
    assert recorded[0]["comment"].endswith(f"#issuecomment-{signed.id}")
    assert (status(team, 1, "agreement"), team.said_by_bot(1)[0][0]) == ("success", "✅")
    team.tell(team.open("b"), "opened")
    assert (status(team, 2, "agreement"), team.said_by_bot(2)) == ("success", [])


def test_an_unknown_author_cannot_have_signed_and_an_app_need_not(start):
    team = start(AGREEMENT + "exempt = ['Author']\n")
    team.tell(team.open("a", by="helper[bot]"), "opened")
    team.open("b")
    team.clone.commit("More", {"c": "c\n"}, "--author=Someone <someone@elsewhere.invalid>")
    team.clone.git("push", "-q", "origin", "HEAD:b")
    team.say(2, "recheck", by="author")
    assert [status(team, number, "agreement") for number in (1, 2)] == ["success", "failure"]
    assert "No GitHub account" in team.said_by_bot(2)[0]


def test_a_sign_off_must_be_the_authors(start):
    team = start("[pulls]\ndco = true\n")
    team.open("a")
    for address, state in (("other", "failure"), ("author", "success")):
        team.push("a", {"a": "a\n"}, f"Add a\n\nSigned-off-by: A <{address}@example.invalid>", "main", by="author")
        team.tell(1, "reopened")
        assert status(team, 1, "sign-off") == state
    [number] = team.stack("b")
    assert "not signed off" in refusal(team, number)


def test_an_unknown_label_adds_none(team):
    labels.create(team.hosted, "bug")
    assert "no label bgu" in refusal(team, team.open("a"), "label bug bgu")
    assert team.hosted.pulls[1].labels == []


def test_rerun_takes_every_failed_job_or_only_the_flaky_ones(team):
    flake = failing(test_f="OSError: busy")
    team.ci.run(team.hosted.branches()["main"]).job("unit", "failure", flake).job("unit", attempt=2)
    assert "No job has failed" in refusal(team, team.ready("a"), "rerun")
    for words, expected in (("rerun --flaky", ["unit"]), ("rerun", ["unit", "gpu"])):
        run = team.test(1, unit=flake, gpu=failing(test_a="KeyError: 1"), lint="success")
        team.say(1, f"@rlbot {words}")
        assert queued(run) == expected


def test_triage_answers_the_author_and_can_follow_ci(start):
    team = start("[bot]\ntriage-comments = true\n")
    team.hosted.records["permissions"]["author"] = "read"
    run = team.test(team.open("a"))
    team.finish(run, tests=failing(test_a="KeyError: 1"))
    team.say(1, "@rlbot triage", by="author")
    assert ["1 New Failure" in text for text in team.said_by_bot(1)] == [True, True]
