from tests.support.github import faults


def stacks(result):
    return [
        ([row["pr"] for row in each["commits"]], each["branches"], each["restack"]) for each in result.json["stacks"]
    ]


def drafts(hosted):
    return [pull.draft for pull in hosted.pulls.values()]


def test_list_gathers_open_pull_requests_into_stacks(me, hosted, colleague):
    assert me.stack("list").out == "maintainer has no open stacks.\n"
    for branch, names in (("first", "abc"), ("second", "de"), ("third", "f")):
        me.git("switch", "-qc", branch, "main")
        me.grow(names)
        me.stack("submit")
    hosted.pulls[6].state = "closed"
    me.stack("land", 1)

    assert stacks(me.stack("list", "--json")) == [([4, 5], ["second"], "behind"), ([1, 2, 3], ["first"], "landed")]
    assert "#5: 2 commits on main, here as second" in me.stack("list").out
    assert "Part of the stack has landed. Run `stack restack 3`." in colleague.stack("list").out
    assert stacks(me.stack("list", "--user", "nobody", "--json")) == []
    assert "cannot be part of a branch" in me.stack("list", "--user", "a/*", code=2).err


def test_a_stack_that_cannot_be_read_does_not_hide_the_others(me, hosted, submitted):
    me.git("switch", "-qc", "other", "main")
    me.grow("d")
    me.stack("submit")
    hosted.pulls[2].base = "main"

    result = me.stack("list", "--json")

    assert stacks(result) == [([4], ["other"], None)]
    assert "The stack of #3 is left out" in result.err


def test_ready_marks_the_named_drafts_or_the_whole_stack(me, hosted, github):
    me.grow("abc")
    assert "No commit here has an open pull request" in me.stack("ready", code=1).err
    me.stack("submit", "--draft")
    assert "stack ready 1" in me.stack("land", 1, code=1).out
    me.stack("ready", "--dry-run")
    me.stack("ready", 1)
    assert drafts(hosted) == [False, True, True]
    me.stack("land", 1)
    assert "#1 is merged" in me.stack("ready", 2, 1, code=1).err

    assert [each["pr"] for each in me.stack("ready", "--json").json["changed"]] == [2, 3]

    assert me.stack("ready").out == "Each is already marked as ready for review.\n"
    me.stack("ready", 3, "--undo")
    assert drafts(hosted) == [False, False, True]


def test_ready_outlasts_a_lost_answer_and_reports_a_refusal(me, hosted, github):
    me.grow("a")
    me.stack("submit", "--draft")
    github.fail(faults.status(403, "Resource not accessible"), on="graphql")
    assert "not accessible" in me.stack("ready", code=2).err
    github.fail(faults.drop(), on="graphql", after=True)
    me.stack("ready")
    assert drafts(hosted) == [False]
