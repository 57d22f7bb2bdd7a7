"""A week in a project that uses the bot. The bot learns of everything by events alone."""

import pytest

from tests.support.community import CI_FILE, failing
from tests.support.github.routes import comments
from tools.release.hygiene.agreement import SENTENCE

SETTINGS = """\
branch = "release/{series}"
[merge]
queue = true
[pulls]
agreement = "https://example.invalid/cla"
exempt = ["author"]
path-labels = {rates = ["rates.py"]}
"""
RULES = "- {name: All, patterns: ['**'], approved_by: [lead], mandatory_checks_name: [tests]}\n"
ANCIENT, OLD, FIXED = (
    f"def rate(x):\n    return {value}\n" for value in ("mean(x)", "sum(x) / n", "sum(x) / (n or 1)")
)


def ci(files):
    return {"tests": failing(test_import="ImportError: bad") if "bad" in files else "success"}


@pytest.mark.slow
def test_a_stack_from_its_first_day_to_two_releases(start):
    team = start(SETTINGS, {**CI_FILE, ".github/merge_rules.yaml": RULES})
    me, hosted = team.clone, team.hosted
    for version, code in (("0.5.0", ANCIENT), ("0.6.0", OLD)):
        team.push("main", {"version.txt": f"{version}\n", "rates.py": code}, f"Release {version}")
        me.git("tag", f"v{version}")
        me.git("push", "-q", "--tags", "origin", f"HEAD:refs/heads/release/{version[:3]}")

    def review(number):
        team.approve(number, by="lead")
        team.finish(team.test(number))

    def merge(number):
        command = team.say(number, "@rlbot merge", by="lead")
        team.drain(ci)
        return command.reply

    # Monday: a stack is opened, labelled and signed for.
    me.git("switch", "-qc", "work")
    me.commit("[Doc] Explain rates", {"guide": "How to\n"})
    me.commit("[BugFix] Allow an empty batch", {"rates.py": FIXED})
    me.release("stack", "submit")
    team.tell(1, "opened"), team.tell(2, "opened")
    assert [pull.labels for pull in hosted.pulls.values()] == [["docs"], ["bugfix", "rates"]]
    assert "not signed by maintainer" in team.said_by_bot(2)[0]
    team.say(2, SENTENCE)
    assert team.said_by_bot(2)[0].startswith("✅")

    # Tuesday: it is approved, and queued behind a pull request that passes alone and fails on the trunk.
    assert "needs an approval from lead" in team.say(2, "@rlbot merge", code=1).reply
    assert team.open("bad") == 3
    for number in (1, 2, 3):
        review(number)
    bad = team.say(3, "@rlbot merge", by="lead")
    assert merge(2).startswith("✅ Merged #1, #2 into `main`.")
    assert ("fails every time" in bad.reply, team.files()) == (True, ["guide", "rates.py", "version.txt"])

    # Wednesday: the fix is reverted.
    team.say(2, "@rlbot revert -m 'The nightly run hangs' -c nosignal", by="lead")
    assert (hosted.bare.git("show", "main:rates.py"), hosted.pulls[2].labels[-1]) == (OLD.strip(), "reverted")

    # Thursday: it lands again, with a label that asks for a backport.
    me.git("fetch", "-q")
    me.git("checkout", "-q", "-B", "work", "origin/main")
    me.git("cherry-pick", "origin/main~1")
    me.git("commit", "-q", "--amend", "-m", "[BugFix] Allow an empty batch, again")
    me.release("stack", "submit")
    team.tell(4, "opened")
    team.label(4, "backport 0.6", by="lead")
    review(4)
    assert merge(4).startswith("✅")
    assert (hosted.pulls[6].base, hosted.pulls[6].draft) == ("release/0.6", False)

    # Friday: the older series has a conflict, which is settled in the draft.
    team.say(4, "@rlbot cherry-pick --onto release/0.5 -c critical", by="lead", code=1)
    draft = hosted.pulls[7]
    assert (draft.base, draft.draft) == ("release/0.5", True)
    assert "<<<<<<<" in hosted.bare.git("show", f"{draft.head}:rates.py")
    before, after = draft.head_sha, team.push(draft.head, {"rates.py": FIXED}, "Settle the conflict")
    team.tell(7, "synchronize", before=before, after=after)
    draft.draft = False
    team.tell(7, "ready_for_review")
    for number in (6, 7):
        review(number)
        assert merge(number).startswith("✅")
    states = [entry["body"].rpartition("State: ")[2] for tracker in (5, 8) for entry in comments.on(hosted, tracker)]
    assert states == ["merged in #6", "merged in #7"]

    # And both series are shipped.
    me.git("fetch", "-q")
    for version in ("0.5.1", "0.6.1"):
        me.release("ship", version, "--yes")
        assert hosted.bare.git("show", f"v{version}:rates.py") == FIXED.strip()
        assert team.files(f"v{version}") == ["rates.py", "version.txt"]
    assert ["Allow an empty batch" in release["body"] for release in hosted.records["releases"].values()] == [True] * 2
