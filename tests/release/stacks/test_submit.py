import os
import re
from pathlib import Path

import pytest

from tests.support.github.routes.reviews import STRANGER

from .stories import ghstackrc, listed, shown, slots, states


def actions(outcome):
    return [step["action"] for step in outcome.json["commits"]]


def test_each_commit_becomes_a_pull_request_in_ghstacks_form(me, hosted):
    me.commit("Add a\n\nBecause.\n\nSigned-off-by: Maintainer <m@example.invalid>", {"a": "a"})
    me.grow("b")

    result = me.stack("submit", "--json").json

    assert (result["tip"], [step["pr"] for step in result["commits"]]) == (me.sha("work"), [1, 2])
    assert hosted.branches().keys() == {"main", *slots(1, 2)}
    assert (shown(hosted, 1), shown(hosted, 2), listed(hosted, 1)) == (["a"], ["b"], ["#2", "__->__ #1"])
    assert hosted.pulls[1].body.endswith("#1\n\nBecause.\n\nSigned-off-by: Maintainer <m@example.invalid>")
    assert (
        me.message("HEAD~")
        .decode()
        .endswith(f"invalid>\nghstack-source-id: {me.sha('HEAD~^{tree}')}\nPull-Request: {hosted.url}/pull/1\n")
    )
    assert hosted.bare.sha("gh/maintainer/2/orig") == me.sha("HEAD")
    assert hosted.bare.sha("gh/maintainer/2/head~2") == me.sha("main")


def test_with_no_change_there_is_no_push_write_or_new_hash(me, hosted, github):
    me.grow("a")
    me.commit("Nothing")
    me.grow("b")
    flags = ("--reviewer", "ana,acme/core", "--label", "bug", "-u")
    me.stack("submit", *flags)
    before = me.state(), hosted.push_count, github.writes, me.git("count-objects")

    assert actions(me.stack("submit", "--json", *flags)) == ["keep", "skip", "keep"]
    assert (me.state(), hosted.push_count, github.writes, me.git("count-objects")) == before


def test_json_names_each_commits_pull_request_and_branch(me, hosted):
    me.grow("a")
    me.commit("Nothing")
    answer = me.stack("submit", "--json").json
    link = {"pr": 1, "url": f"{hosted.url}/pull/1", "branch": "gh/maintainer/1/head"}
    assert answer == {
        "base": "main",
        "tip": me.sha("HEAD"),
        "commits": [
            {"commit": me.sha("HEAD~"), "title": "Add a", "action": "create", **link},
            {"commit": me.sha("HEAD"), "title": "Nothing", "action": "skip", **dict.fromkeys(link)},
        ],
        "dropped": [],
    }
    assert link["branch"] in hosted.branches()


def test_a_dry_run_writes_nothing(me, hosted, github):
    me.grow("ab")
    before = me.state()
    assert actions(me.stack("submit", "--dry-run", "--json")) == ["create", "create"]
    assert (me.state(), hosted.branches().keys(), github.writes) == (before, {"main"}, [])


def test_amend_reword_and_rebase_only_add_to_base_and_head(me, hosted, submitted, colleague):
    old, pushes = hosted.branches(), hosted.push_count
    me.amend(1, {"b": "better\n"})
    assert actions(me.stack("submit", "--json", "-m", "Mend b")) == ["keep", "update", "update"]
    assert hosted.push_count == pushes + 1
    assert hosted.bare.git("log", "-1", "--format=%s %P", "gh/maintainer/2/head").split() == [
        "[UPDATE]", "Mend", "b", old["gh/maintainer/2/head"]
    ]  # fmt: skip

    me.amend(0, subject="Add the file c")
    assert actions(me.stack("submit", "--json")) == ["keep", "keep", "reword"]
    assert hosted.pulls[3].title == "Add c"

    colleague.push_to("main", "Move on", {"z": "z"})
    me.git("pull", "-q", "--rebase", "origin", "main")
    me.stack("submit", "--update-fields")
    assert hosted.pulls[3].title == "Add the file c"
    assert [shown(hosted, number) for number in (1, 2, 3)] == [["a"], ["b"], ["c"]]
    assert hosted.contains("gh/maintainer/3/base", "main")
    assert all(hosted.contains(name, sha) for name, sha in old.items() if not name.endswith("orig"))


def test_moving_the_bottom_to_the_top_closes_nothing(me, hosted):
    me.grow("abcd")
    me.stack("submit")
    a, *rest = me.git("rev-list", "--reverse", "main..").split()
    me.git("reset", "-q", "--hard", "main")
    me.git("cherry-pick", *rest, a)

    me.stack("submit")

    assert states(hosted) == ["open"] * 4
    assert [shown(hosted, number) for number in (1, 2, 3, 4)] == [["a"], ["b"], ["c"], ["d"]]
    assert listed(hosted, 1) == ["__->__ #1", "#4", "#3", "#2"]


@pytest.mark.parametrize(("number", "drop"), [(2, "rebase -q --onto HEAD~2 HEAD~"), (3, "reset -q --hard HEAD~")])
def test_it_offers_to_close_a_dropped_pull_request(me, hosted, submitted, number, drop):
    me.git(*drop.split())
    assert "has left the stack. To close it" in me.stack("submit").out
    assert (states(hosted), listed(hosted, 1)) == (["open"] * 3, [f"#{5 - number}", "__->__ #1"])
    assert me.stack("submit", "--json").json["dropped"] == []

    me.stack("submit", "--close-dropped")
    assert [pull.number for pull in hosted.pulls.values() if pull.state == "closed"] == [number]
    assert listed(hosted, 1) == [f"#{5 - number}", "__->__ #1"]


def test_a_dropped_pull_request_can_come_back(me, hosted, submitted):
    top = me.sha("HEAD")
    me.git("reset", "-q", "--hard", "HEAD~")
    me.stack("submit")
    me.git("reset", "-q", "--hard", top)

    assert me.stack("submit", "--close-dropped", "--json").json["dropped"] == []

    assert (states(hosted), listed(hosted, 1)) == (["open"] * 3, ["#3", "#2", "__->__ #1"])


def test_a_dropped_pull_request_that_has_become_another_stack_is_not_closed(me, hosted, submitted, colleague):
    me.git("reset", "-q", "--hard", "HEAD~")
    me.stack("submit")
    colleague.git("fetch", "-q")
    colleague.git("cherry-pick", "origin/gh/maintainer/3/orig")
    colleague.stack("submit", "--close-dropped")
    assert listed(hosted, 3) == ["__->__ #3"]

    me.stack("submit", "--close-dropped")

    assert states(hosted) == ["open"] * 3


def test_a_terminal_is_asked_about_a_dropped_pull_request(me, hosted, submitted):
    me.git("rebase", "-q", "--onto", "HEAD~2", "HEAD~")
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        keys.write(b"y\n")
        said = me.spawn("stack", "submit", stdin=stdin).communicate(timeout=60)[1]
    assert b"#2 (Add b) has left the stack. Close it?" in said
    assert states(hosted) == ["open", "closed", "open"]


def test_pull_requests_above_head_are_not_dropped(me, hosted, submitted):
    me.stack("checkout", 2)
    me.grow("x")
    for _ in range(2):
        assert me.stack("submit", "--close-dropped", "--json").json["dropped"] == []
        assert listed(hosted, 1) == ["#3", "#4", "#2", "__->__ #1"]


def test_bytes_author_and_date_are_kept_through_submit_and_land(me, hosted):
    who = ("--author=Zoë <zoe@example.invalid>", "--date=2001-02-03T04:05:06+0530", "--cleanup=verbatim")
    me.commit("Use @torch.compile\r\n\r\n# Not a comment  \r\n", {"a": "a"}, *who)
    me.commit("Nothing\n", {}, *who)
    me.git("config", "i18n.commitEncoding", "ISO-8859-1")
    me.commit(b"Caf\xe9\n\nNa\xefve", {"b": "b"}, *who)
    before = [me.message(f"HEAD~{depth}") for depth in range(3)]

    me.stack("submit")
    assert all(me.message(f"HEAD~{depth}").startswith(before[depth]) for depth in range(3))
    assert (me.message("HEAD~"), hosted.pulls[2].title) == (b"Nothing\n", "Café")

    assert "is empty" in me.stack("land", 2).out
    assert me.message("origin/main").startswith(b"Caf\xe9 (#2)\n\nNa\xefve\n\nghstack-source-id")
    assert me.message("origin/main~").startswith(b"Use @torch.compile (#1)\r\n\r\n# Not a comment  \r\n")
    assert b"\nencoding ISO-8859-1\n" in me.raw("origin/main")
    for revision in ("HEAD", "HEAD~", "HEAD~2", "origin/main", "origin/main~"):
        assert "\nauthor Zoë <zoe@example.invalid> 981153306 +0530\n".encode() in me.raw(revision)


def test_a_description_edited_on_the_web_survives(me, hosted, submitted):
    text = "* my own bullet\r\n\r\nStack trace:\r\n* frame one\r\n* #2 frame two\r\n"
    hosted.pulls[1].body = (
        "Read me first.\r\n\r\n" + hosted.pulls[1].body.rstrip().replace("\n", "\r\n") + "\r\n" + text
    )
    hosted.pulls[2].body = "All mine."
    expected = hosted.pulls[1].body.replace("* #3", "* #4\r\n* #3")
    me.grow("d")

    me.stack("submit")

    assert hosted.pulls[1].body == expected
    assert hosted.pulls[2].body.endswith("* #4\n* #3\n* __->__ #2\n* #1\n\nAll mine.")


def test_prose_that_looks_like_a_trailer_is_text(me, hosted, submitted):
    prose = f"Follow up\n\nSee Pull-Request: {hosted.url}/pull/1\nPull-Request: https://example.invalid/a/b/pull/2\n"
    me.commit(prose, {"d": "d"})
    assert actions(me.stack("submit", "--json")) == ["keep", "keep", "keep", "create"]
    assert me.message("HEAD").decode().startswith(prose)


def test_text_over_githubs_limits_is_cut_there_and_only_there(me, hosted):
    me.commit("T" * 300 + "\n\n" + "words " * 20_000, {"a": "a"})
    me.stack("submit")
    assert hosted.pulls[1].title == "T" * 255 + "…"
    assert me.stack("sync", "--json").json["changed"] == []


def test_uncommitted_work_is_left_alone(me, hosted):
    me.grow("a")
    me.write({"a": "staged\n", "new": "untracked\n"})
    me.git("add", "a")
    me.write({"a": "edited\n"})
    before = me.state()[1:], me.git("diff", "--cached")
    assert "uncommitted changes are not submitted" in me.stack("submit").err
    me.stack("land", 1)
    assert (me.state()[1:], me.git("diff", "--cached")) == before


def test_drafts_reviewers_and_labels_come_from_flags_or_ghstackrc(me, hosted, github):
    (Path.home() / ".ghstackrc").write_text(
        ghstackrc(github, "reviewer = ana, maintainer\nlabel = x\nremote_name = up")
    )
    me.git("remote", "rename", "origin", "up")
    me.git("remote", "add", "origin", me.path / "nowhere")
    me.grow("a")
    me.stack("submit", "--draft")
    pull = hosted.pulls[1]
    assert (pull.draft, pull.reviewers, pull.labels) == (True, ["ana"], ["x"])

    pull.labels = []
    me.stack("submit", "--reviewer", "@bo,acme/core")
    assert (pull.reviewers, pull.teams, pull.labels) == (["ana", "bo"], ["core"], [])
    assert "could not be asked" in me.stack("submit", "--reviewer", STRANGER).err


def test_one_wrong_reviewer_costs_one_warning_and_nobody_else(me, hosted, submitted):
    said = me.stack("submit", "--reviewer", f"ana,{STRANGER},acme/core").err

    assert [(pull.reviewers, pull.teams) for pull in hosted.pulls.values()] == [(["ana"], ["core"])] * 3
    assert re.findall("warning: (.*) could not be asked", said) == [STRANGER]


def test_a_title_that_parts_from_its_commit_is_pointed_out(me, hosted, submitted):
    me.amend(0, subject="Add the letter c")
    assert "#3 keeps its title on GitHub" in me.stack("submit").err
    assert me.stack("submit").err == ""

    landing = me.stack("land", 3, "--json").json

    assert [step["title"] for step in landing["pulls"]] == ["Add a", "Add b", "Add the letter c"]
    assert [note[:2] for note in landing["notes"] if "another title" in note] == ["#3"]
    assert "Run `stack restack`" in me.stack("pull", code=1).err


def test_numbers_are_never_reused(me, hosted, submitted):
    me.stack("land", 3)
    me.git("pull", "-q", "--rebase", "origin", "main")
    me.grow("de")
    me.stack("submit")
    before = hosted.branches()

    assert before.keys() == {"main", *slots(4, 5)}
    assert "already landed" in me.stack("land", 1).out
    assert "has landed" in me.stack("checkout", 1, code=1).err
    assert hosted.branches() == before


def test_commits_are_signed_if_the_user_signs(me, hosted, tmp_path):
    signer = tmp_path / "sign"
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null\necho '\n[GNUPG:] SIG_CREATED ' >&2\n"
        "printf -- '-----BEGIN PGP SIGNATURE-----\\n-----END PGP SIGNATURE-----\\n'\n"
    )
    signer.chmod(0o755)
    me.grow("a")
    me.git("config", "gpg.program", signer)
    me.git("config", "commit.gpgSign", "true")
    me.stack("submit")
    me.stack("land", 1)
    assert all(b"\ngpgsig " in me.raw(revision) for revision in ("HEAD", "origin/main"))


def test_what_cannot_be_submitted_is_refused_before_any_write(me, hosted, github):
    def refusal(*flags, code=2):
        said = me.stack("submit", *flags, code=code).err
        me.git("reset", "-q", "--hard", "main")
        return said

    assert "nothing to submit" in refusal(code=1)
    assert "no branch nowhere" in refusal("--base", "nowhere")
    assert "not a branch" in refusal("--base", "a:b")
    me.commit("Update\n\n[ghstack-poisoned]", {"a": "a"})
    assert "stack checkout" in refusal()
    me.commit("Go direct", {".github/ghstack_direct": ""})
    assert "direct mode" in refusal()
    me.commit("", {"a": "a"}, "--allow-empty-message")
    assert "no message" in refusal()
    me.commit("fixup! Add a", {"a": "a"})
    assert "--autosquash" in refusal(code=1)
    me.commit(f"Add a\n\nPull-Request: {hosted.url}/pull/77", {"a": "a"})
    assert re.search("Cannot find PR #77.*stack unlink", refusal(), re.DOTALL)
    me.commit(f"Add a\n\nPull-Request: {hosted.url}/pull/9", {"a": "a"})
    assert "Cannot find PR #9" in refusal()
    side = me.commit("Side", {"a": "a"})
    me.git("reset", "-q", "--hard", "main")
    me.git("merge", "-q", "--no-ff", "-m", "Merge", side)
    assert "is a merge" in refusal()
    me.grow("a")
    me.write({".git/hooks/pre-ghstack": '#!/bin/sh\necho "lint $1 $2"; exit 3\n'})
    (me.path / ".git/hooks/pre-ghstack").chmod(0o755)
    assert f"lint {me.sha('main')} {me.sha('HEAD')}" in refusal(code=1)
    assert (hosted.branches().keys(), github.writes) == ({"main"}, [])


@pytest.mark.parametrize("folder", [".git/hooks", ".git/elsewhere"])
def test_a_hook_that_passes_is_heard_and_the_stack_is_submitted(me, hosted, folder):
    me.grow("a")
    me.write({f"{folder}/pre-ghstack": '#!/bin/sh\necho "checked $(git diff --name-only $1 $2 -- "a*")"\n'})
    (me.path / folder / "pre-ghstack").chmod(0o755)
    me.git("config", "core.hooksPath", folder)
    assert "checked a" in me.stack("submit").err
    assert list(hosted.pulls) == [1]


def test_a_commit_whose_pull_request_cannot_take_it_is_refused(me, hosted, submitted):
    hosted.pulls[2].state = "closed"
    assert "#2 is closed" in me.stack("submit", code=1).err
    hosted.pulls[2].state, hosted.pulls[2].base = "open", "gh/maintainer/1/head"
    for command in (["submit"], ["land", 3], ["checkout", 2], ["pull"]):
        assert "direct mode" in me.stack(*command, code=2).err
    me.commit(me.message("HEAD"), {"d": "d"})
    assert "2 commits claim #3" in me.stack("submit", code=1).err


def test_a_tall_stack_keeps_to_the_limit_on_writes(me, hosted, github, monkeypatch, caplog):
    monkeypatch.setattr("tools.release.github.pacing.WRITES_A_MINUTE", 3)
    github.limits.writes_a_minute = 3
    me.grow("abcd")
    assert "Opening 4 pull requests takes 8 writes" in me.stack("submit").err
    assert (len(github.writes), github.limits.refusals) == (8, 0)
    assert "Made 6 writes so far" in caplog.text


def test_a_submit_up_to_a_revision_carries_the_commits_above_along(me, hosted):
    me.grow("abc")
    me.write({"c": "edited\n"})

    tip = me.stack("submit", "HEAD~1", "--json").json["tip"]

    assert [pull.title for pull in hosted.pulls.values()] == ["Add a", "Add b"]
    assert (me.sha("work"), me.message("work")) == (tip, b"Add c\n")
    assert me.sha("work^") == hosted.branches()["gh/maintainer/2/orig"]
    assert me.git("status", "--porcelain") == "M c"


def test_the_pull_requests_above_the_revision_have_not_left_the_stack(me, hosted, submitted):
    me.amend(2, {"a": "better\n"})
    before = hosted.branches()["gh/maintainer/3/head"]

    assert me.stack("submit", "HEAD~2", "--close-dropped", "--json").json["dropped"] == []

    assert hosted.branches()["gh/maintainer/3/head"] == before
    assert [pull.state for pull in hosted.pulls.values()] == ["open"] * 3


def test_a_revision_outside_the_stack_is_refused(me, hosted):
    me.grow("ab")
    top = me.sha("HEAD")
    me.git("reset", "-q", "--hard", "HEAD^")

    assert "not in the stack that is checked out" in me.stack("submit", top, code=2).err
    assert "nothing to submit" in me.stack("submit", "main", code=1).err


@pytest.mark.parametrize("link", ["#1", "acme/widgets#1"])
def test_a_trailer_that_was_shortened_keeps_its_pull_request_and_is_spelled_out(me, hosted, link):
    me.grow("a")
    me.stack("submit")
    message = me.message("HEAD")
    me.commit(message.replace(f"{hosted.url}/pull/1".encode(), link.encode()), {}, "--amend")
    assert link.encode() in me.message("HEAD")

    me.stack("submit")

    assert (list(hosted.pulls), me.message("HEAD")) == ([1], message)
