import pytest

from tests.support.github import faults
from tests.support.github.fake import ACTIONS_TOKEN
from tests.support.github.routes import comments
from tools.release.github import comments as commenting
from tools.release.project import Project

MARKER = "<!-- rlrelease comment v1 key=bench -->\n"


@pytest.fixture
def post(hosted, repo):
    hosted.open_pull("topic")

    def run(content, *flags, pr="1", key="bench", code=0):
        repo.write({"report.md": content})
        return repo.release("comment", pr, "report.md", "--key", key, *flags, code=code)

    return run


def bodies(hosted):
    return [comment["body"] for comment in comments.on(hosted, 1)]


def test_each_key_has_one_comment_edited_only_when_it_changes(github, hosted, post):
    assert post("Slower\n", "--dry-run").out == f"Would create the bench comment on {hosted.url}/pull/1\n"
    assert post("Slower\n").out == f"Created the bench comment on {hosted.url}/pull/1#issuecomment-1001\n"
    assert post("Slower\r\n".encode("utf-16"), "--json", pr="#1").json["action"] == "keep"
    assert post("Faster ✅\n", "--json", pr=f"{hosted.url}/pull/1/files").json["action"] == "edit"
    post("Green", key="bench --> gpu")

    assert bodies(hosted) == [f"{MARKER}Faster ✅", "<!-- rlrelease comment v1 key=bench%20--%3E%20gpu -->\nGreen"]
    assert [write.split()[0] for write in github.writes] == ["POST", "PATCH", "POST"]


@pytest.mark.parametrize("in_actions", [False, True])
def test_only_our_own_comment_is_edited(github, hosted, post, monkeypatch, in_actions):
    if in_actions:
        monkeypatch.setenv("GH_TOKEN", ACTIONS_TOKEN)
    github.largest_page = 2
    comments.add(github, hosted, 1, "visitor", f"{MARKER}Copied")
    comments.add(github, hosted, 1, "other[bot]", f"{MARKER}Echoed")
    comments.add(github, hosted, 1, "maintainer", f"> {MARKER}Quoted")
    comments.add(github, hosted, 1, "deleted", f"{MARKER}Orphaned")["user"] = None
    others = bodies(hosted)
    post("First")
    post("Second")
    assert bodies(hosted) == [*others, f"{MARKER}Second"]


def test_an_app_is_told_how_to_name_itself(github, hosted, post, monkeypatch, caplog):
    github.logins["app-token"] = "ci[bot]"
    monkeypatch.setenv("GH_TOKEN", "app-token")
    post("First")
    assert "Set RLRELEASE_BOT=ci[bot]" in caplog.text
    monkeypatch.setenv("RLRELEASE_BOT", "ci[bot]")
    post("Second")
    assert bodies(hosted) == [f"{MARKER}Second"]


@pytest.mark.parametrize("after", [False, True])
def test_a_lost_answer_leaves_one_comment(github, hosted, post, after):
    github.fail(faults.status(502), on="POST", after=after)
    post("Once")
    assert bodies(hosted) == [f"{MARKER}Once"]


def test_a_long_report_is_shortened_and_says_so(hosted, post):
    report, key = "```\n" + "line\n" * 20_000, "🚀" * 80
    assert "holds only its start" in post(report, key=key).err
    (body,) = bodies(hosted)
    assert 60_000 < len(body) < 65_536
    assert body.splitlines()[1].startswith("> Shortened to fit")
    assert post(report, "--json", key=key).json["action"] == "keep"


def test_bad_input_gets_one_message_and_posts_nothing(github, hosted, post, repo):
    assert "Cannot find PR #9" in post("Text", pr="9", code=2).err
    for pr in ("one", "0", "1/2", f"{github.url}/other/repo/pull/1"):
        assert "not a pull request of acme/widgets" in post("Text", pr=pr, code=2).err
    assert "1 to 80 printable" in post("Text", key="", code=2).err
    assert "is empty" in post(" \n", code=2).err
    assert "is not text" in post(b"PK\x03\x04\0\0", code=2).err
    assert "No such file" in repo.release("comment", 1, "missing.md", "--key", "bench", code=2).err
    comments.add(github, hosted, 1, "maintainer", MARKER.replace("v1", "v2"))
    assert "A newer rlrelease" in post("Text", code=2).err
    assert github.writes == []


def test_without_a_github_remote_it_cannot_run(repo):
    assert "no GitHub remote" in repo.release("comment", 1, "-", "--key", "bench", input="Text", code=2).err


@pytest.mark.parametrize("jobs", [2, 4])
def test_jobs_that_post_at_once_leave_one_comment(github, hosted, post, repo, jobs):
    client = Project.open(repo.path).github
    plans = [commenting.plan(client, 1, "bench", f"Job {job}") for job in range(jobs)]
    posted = client.concurrently(lambda plan: commenting.apply(client, plan), plans)

    [left] = comments.on(hosted, 1)
    assert left["body"] in [plan.body for plan in plans]
    assert {each.url for each in posted} == {left["html_url"]}


@pytest.mark.parametrize("text", ["Old", "New"])
def test_twins_that_were_left_behind_are_deleted(github, hosted, post, text):
    for login in ("maintainer", "visitor", "maintainer", "maintainer"):
        comments.add(github, hosted, 1, login, f"{MARKER}Old")
    post(text, "--dry-run")
    assert github.writes == []
    post(text)
    assert [(each["user"]["login"], each["body"]) for each in comments.on(hosted, 1)] == [
        ("maintainer", f"{MARKER}{text}"),
        ("visitor", f"{MARKER}Old"),
    ]


def test_a_comment_that_is_deleted_before_its_edit_is_posted_again(hosted, post, repo):
    post("Old")
    client = Project.open(repo.path).github
    plan = commenting.plan(client, 1, "bench", "New")
    hosted.records["comments"].clear()
    assert commenting.apply(client, plan).action == "create"
    assert bodies(hosted) == [f"{MARKER}New"]
