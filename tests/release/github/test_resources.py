import math
from dataclasses import replace

import pytest

from tests.support.github import faults
from tests.support.github.routes.releases import files
from tests.support.github.server import Response
from tools.release.github import pulls, releases
from tools.release.github.errors import GitHubError, NotFound, Unconfirmed


@pytest.fixture
def dist(tmp_path):
    contents = {"w-1!1.0+cpu-py3-none-any.whl": b"wheel", "w-1.0.tar.gz": b"sdist"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    return [tmp_path / name for name in contents]


def draft(client, dist, body="Notes"):
    return releases.draft(client, "v1.0", title="v1.0", body=body, assets=dist)


def test_a_pull_request_is_opened_once_then_found_and_edited(hosted, client, repo):
    assert pulls.find(client, "topic") is None
    opened = pulls.create(client, head="topic", base="main", title="Fix é", draft=True)
    assert (opened.title, opened.draft, opened.head.sha) == ("Fix é", True, repo.sha("topic"))
    assert pulls.create(client, head="topic", base="main", title="Again") == opened == pulls.find(client, "topic")

    pulls.edit(client, 1, body="Why", state="closed")
    assert pulls.find(client, "topic") is None
    assert pulls.find(client, "topic", "all").body == pulls.get(client, 1).body == "Why"


@pytest.mark.parametrize("after", [False, True])
def test_a_pull_request_survives_a_lost_answer(github, hosted, client, after):
    github.fail(faults.drop(), on="POST", after=after)
    assert pulls.create(client, head="topic", base="main", title="Fix").number == 1
    assert (len(hosted.pulls), len(github.writes)) == (1, 1 if after else 2)


def test_what_github_refuses_is_explained(hosted, client):
    with pytest.raises(GitHubError, match="No commits between topic and main"):
        pulls.create(client, head="main", base="topic", title="Backwards")
    with pytest.raises(NotFound, match="Cannot find PR #7 in acme/widgets"):
        pulls.get(client, 7)


def test_a_draft_release_is_made_once(github, client, dist):
    hosted = github.create()
    release = draft(client, dist)
    assert release.draft
    assert files(hosted, release.id) == {"w-1.1.0+cpu-py3-none-any.whl": b"wheel", "w-1.0.tar.gz": b"sdist"}

    github.calls.clear()
    assert draft(client, dist, body="Other notes") == release
    assert github.writes == []


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("nth", range(1, 8))
def test_a_release_survives_a_failure_at_every_call(github, client, dist, nth, after):
    hosted = github.create()
    failure = github.fail(faults.status(502), nth=nth, after=after)
    release = draft(client, dist)
    assert failure.fired
    assert list(hosted.records["releases"]) == [release.id]
    assert list(files(hosted, release.id).values()) == [b"wheel", b"sdist"]


def test_a_draft_that_another_job_made_first_is_shared(github, client, dist):
    hosted = github.create()
    theirs = draft(client, dist[:1])
    github.fail(faults.answer(Response(200, [])), on="GET .*/releases$")
    assert draft(client, dist) == theirs
    assert list(hosted.records["releases"]) == [theirs.id]
    assert len(files(hosted, theirs.id)) == 2


def test_an_asset_that_was_stored_with_other_bytes_is_no_success(github, client, dist, monkeypatch):
    hosted, serve = github.create(), github._serve
    with monkeypatch.context() as patch:
        patch.setattr(github, "_serve", lambda sent: serve(replace(sent, body=sent.body.replace(b"sdist", b"sdisk"))))
        with pytest.raises(GitHubError, match=r"did not store w-1\.0\.tar\.gz"):
            draft(client, dist)
    assert files(hosted, draft(client, dist).id)["w-1.0.tar.gz"] == b"sdist"


def test_creating_gives_up_in_the_end(github, client):
    github.create()
    github.fail(faults.status(500), on="POST", times=math.inf)
    with pytest.raises(Unconfirmed):
        draft(client, [])
    assert [call.method for call in github.calls] == ["GET", *["POST", "GET"] * 4]


def test_the_stub_of_a_broken_upload_is_replaced(github, client, dist):
    hosted = github.create()
    release = draft(client, dist[:1])
    (stub,) = hosted.records["assets"][release.id].values()
    stub["state"] = "starter"
    github.fail(faults.drop(), on="DELETE", after=True)
    draft(client, dist[:1])
    assert [asset["state"] for asset in hosted.records["assets"][release.id].values()] == ["uploaded"]


@pytest.mark.parametrize("has_digests", [True, False])
def test_an_asset_with_other_bytes_is_an_error(github, client, dist, has_digests):
    hosted = github.create()
    release = draft(client, dist)
    if not has_digests:
        for asset in hosted.records["assets"][release.id].values():
            asset["digest"] = None
    dist[1].write_bytes(b"other")
    with pytest.raises(GitHubError, match=r"already has a different w-1\.0\.tar\.gz"):
        draft(client, dist)
    assert files(hosted, release.id)["w-1.0.tar.gz"] == b"sdist"


def test_very_long_notes_are_shortened(github, client):
    hosted = github.create()
    release = draft(client, [], body="- A change\n" * 20_000)
    assert hosted.records["releases"][release.id]["body"].startswith("> Shortened to fit")
