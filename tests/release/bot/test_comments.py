"""Which comments count, how they are read, and that other people's text stays text."""

import json

import pytest
from markdown_it import MarkdownIt

from tests.support.community import failing
from tests.support.github import events
from tests.support.github.fake import TOKEN
from tests.support.github.routes import issues, labels
from tools.release.bot import grammar, lines


def spoken(body):
    return lines.first_spoken(body, lambda line: grammar.addresses(line, "@rlbot"))


@pytest.mark.parametrize(
    "body",
    [
        "@rlbot merge",
        "  @RLBot merge  ",
        "Looks good.\r\n@rlbot merge\r\nThanks!",
        "> @rlbot revert\n\n@rlbot merge",
        "```\n@rlbot revert\n```\n@rlbot merge\n@rlbot rebase",
        "- one\n- two\n@rlbot merge",
        "Use <code>x</code>.\n@rlbot merge",
        "<!-- a hint -->\n@rlbot merge",
    ],
)
def test_the_first_line_that_its_author_says_is_the_command(body):
    assert spoken(body).lower() == "@rlbot merge"


@pytest.mark.parametrize(
    "body",
    [
        "> @rlbot merge",
        "> She wrote:\n@rlbot merge",
        "```\n@rlbot merge\n```",
        "~~~sh\n@rlbot merge",
        "````\n```\n@rlbot merge\n```\n````",
        "- a\n  ```\n  @rlbot merge\n  ```",
        "    @rlbot merge",
        "\t@rlbot merge",
        "`@rlbot merge`",
        "Type `this:\n@rlbot merge\nand wait`",
        "<!--\n@rlbot merge\n-->",
        "Hm <!--\n@rlbot merge\n-->",
        "<pre>\n\n@rlbot merge\n\n</pre>",
        "<blockquote>\n\n@rlbot merge\n\n</blockquote>",
        "~~Not this:\n@rlbot merge~~",
        "Should I say @rlbot merge?",
        "@rlbot2 merge",
        "@rlbot-staging merge",
        "No\u2028@rlbot merge",
        grammar.usage("@rlbot"),
    ],
)
def test_a_quoted_fenced_or_hidden_line_is_not(body):
    assert spoken(body) is None


@pytest.mark.parametrize(
    ("words", "command"),
    [
        ("merge", grammar.Merge(None, False, None, None)),
        ("merge -i -r", grammar.Merge(None, True, "", None)),
        ("merge -r main --force 'lint is down'", grammar.Merge("lint is down", False, "main", None)),
        ("merge -f “lint is down”", grammar.Merge("lint is down", False, None, None)),
        ('revert -m "it\'s $(broken)" -c weird', grammar.Revert("it's $(broken)", "weird")),
        ("rebase -b main", grammar.Rebase("main", None)),
        ("cherry-pick --onto=release/0.6 -c docs --fixes #7", grammar.CherryPick("release/0.6", "docs", "#7")),
        ("label 'topic: a' b,c b", grammar.Label(("topic: a", "b", "c"))),
        ("drci", grammar.Triage()),
        ("--help", grammar.Help()),
        ("revert -h", grammar.Help()),
    ],
)
def test_the_grammar(words, command):
    assert grammar.parse(f"@rlbot {words}")[1] == command


@pytest.mark.parametrize(
    "words",
    [
        *("", "marge", "merge now", "merge -f", "merge -f urgent", "merge -i -f 'two words'", "merge -f 'no end"),
        *("revert", "revert -m 'it broke'", "revert -m 'it broke' -c oops", "revert -m ' ' -c weird"),
        *("cherry-pick -c docs", "cherry-pick --onto a", "cherry-pick --onto a --onto b -c docs", "label", "label ,"),
        pytest.param("label " + "x" * 5000, id="long"),
    ],
)
def test_what_is_malformed(words):
    with pytest.raises(grammar.Malformed):
        grammar.parse(f"@rlbot {words}")


def test_a_malformed_command_gets_the_usage_and_anyone_gets_help(team):
    number = team.ready("a")
    wrong, asked = team.say(number, "@rlbot merge -f now", code=1), team.say(number, "@rlbot help", by="stranger")

    assert (wrong.reactions, asked.reactions, team.files()) == (["confused"], ["+1"], [])
    assert "two words or more" in wrong.reply
    assert wrong.reply.endswith(asked.reply)
    assert "@rlbot cherry-pick --onto BRANCH" in asked.reply


def test_a_quoted_edited_or_deleted_command_or_one_from_a_bot_does_nothing(team, github):
    number = team.ready("a")
    team.say(number, "> @rlbot merge")
    team.say(number, "@rlbot merge", by="helper[bot]")
    edited = team.write(number, "@rlbot merge")
    stored = team.hosted.records["comments"][edited.id]
    team.deliver(events.comment(team.hosted, stored, "edited"))
    stored["body"] = "On second thoughts, no."
    team.deliver(edited.event)
    del team.hosted.records["comments"][edited.id]
    team.deliver(edited.event)

    assert (github.writes, team.files()) == ([], [])


def test_with_a_persons_token_the_bot_obeys_that_person_but_not_its_own_comments(team):
    team.token, number = TOKEN, team.ready("a")
    team.say(number, "<!-- rlrelease comment v1 key=bench -->\n@rlbot merge")
    assert team.files() == []
    team.say(number, "@rlbot merge")
    assert team.files() == ["a"]


def test_a_forged_reply_does_not_stop_a_command(team):
    command = team.write(team.ready("a"), "@rlbot merge")
    team.write(1, f"<!-- rlrelease comment v1 key=command%20{command.id} -->\nDone", by="stranger")
    team.deliver(command.event)
    assert team.files() == ["a"]


def test_a_setting_renames_the_bot(start):
    team = start("[bot]\nname = 'pytorchbot'\n")
    number = team.open("a")
    assert team.say(number, "@rlbot help").replies == []
    assert "@pytorchbot merge" in team.say(number, "@pytorchbot help").reply


def test_on_an_issue_only_labels_and_help_work(team):
    issue = issues.add(team.hosted, "It crashes")
    labels.create(team.hosted, "bug")
    assert "only on a pull request" in team.say(1, "@rlbot merge", code=1).reply
    team.say(1, "@rlbot label BUG")
    assert issue["labels"] == [{"name": "bug"}]


def test_a_dry_run_writes_nothing(team, github):
    command, before = team.write(team.ready("a"), "@rlbot merge"), team.hosted.bare.git("for-each-ref")
    [reply] = team.deliver(command.event, "--dry-run", "--json").json["replies"]
    assert (reply["outcome"], github.writes, team.hosted.bare.git("for-each-ref")) == ("planned", [], before)


def test_names_and_messages_stay_text(team, tmp_path):
    text = "@everyone <img src=x> [a](http://x.invalid) `b` ::error::c"
    number = team.open(f"$(touch${{IFS}}{tmp_path.name})", {"a": "a\n"}, title=text)
    team.approve(number)
    team.test(number, **{text: failing(test_a="boom")})
    said = [
        team.say(number, "@rlbot merge", code=1),
        team.say(number, f"@rlbot '{text}'", code=1),
        team.say(number, f"@rlbot label '{text}'", code=1),
        team.say(number, f"@rlbot merge -f '{text}'"),
        team.say(number, f"@rlbot cherry-pick --onto '{text}' -c docs", code=1),
        team.say(number, "@rlbot cherry-pick --onto=--upload-pack=x -c docs", code=1),
        team.say(number, f"@rlbot revert -m '{text}' -c weird"),
    ]
    for command in said:
        html = MarkdownIt().render(command.reply)
        assert not any(live in html for live in ("<img", "<a ", "@everyone")), html
        assert not any(line.lstrip().startswith("::e") for line in command.outcome.out.splitlines())
    assert not list(tmp_path.rglob(tmp_path.name))


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff", b'{"comment": 3}', b"{}"])
def test_a_file_that_is_no_event_is_an_error(team, monkeypatch, tmp_path, content):
    (file := tmp_path / "event.json").write_bytes(content)
    monkeypatch.setenv("GITHUB_EVENT_NAME", "issue_comment")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(file))
    assert "Check GITHUB_EVENT_" in team.runner.release("bot", code=2).err


def test_without_an_event_or_with_another_repositorys(team, monkeypatch, tmp_path):
    assert "needs GITHUB_EVENT_NAME" in team.runner.release("bot", code=2).err
    (file := tmp_path / "event.json").write_text(json.dumps({"repository": {"full_name": "other/repo"}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(file))
    monkeypatch.setenv("GITHUB_EVENT_NAME", "watch")
    assert "does nothing" in team.runner.release("bot").out
    monkeypatch.setenv("GITHUB_EVENT_NAME", "push")
    assert "not acme/widgets" in team.runner.release("bot", code=2).err
