"""What `site` writes and where, with any text, and with nothing to show."""

import json
import signal
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import pytest

from tests.release.triage.stories import log
from tests.support.repos import Repository
from tools.demo import project as demo

from .reading import Page, build, ingest, trunk

HOSTILE = """<script>alert(1)</script>"'><img src=x onerror=alert(2)>{{ 7*7 }}"""


def test_with_no_history_it_says_how_to_get_one_and_makes_none(repo):
    repo.commit("Start")
    before = repo.state()
    page = build(repo)
    assert "rlrelease triage fetch" in page.text
    assert "rlbench run" in page.open("benchmarks.html").text
    assert "rlrelease cut" in page.open("releases.html").text
    assert (repo.state(), (repo.path / ".git/rlrelease/triage.sqlite").exists()) == (before, False)


def test_it_asks_nothing_of_github_or_the_remote(repo, github):
    trunk(repo, None, "KeyError: 1")
    github.host(repo)
    repo.git("remote", "set-url", "origin", repo.path / "gone")
    assert build(repo).marks() == "✓X"
    assert github.calls == []


def test_every_link_of_the_demo_leads_somewhere(tmp_path):
    made = demo.make(tmp_path / "demo", demo.Size(commits=55, jobs=2, tests=300))
    top = build(Repository(made.repo.root)).file.parent
    pages = {file: Page(file).whole for file in top.rglob("*.html")}
    assert len(pages) > 60
    for file, page in pages.items():
        for link in (
            urlsplit(tag.get("href") or tag["src"]) for tag in page.select("a[href], script, link[href$=css]")
        ):
            target = (file.parent / (link.path or file.name)).resolve()
            assert target.is_file(), f"{file} links to {link}"
            assert not link.fragment or pages[target].find(id=link.fragment), f"{file} links to {link}"


def test_other_peoples_text_stays_text(repo):
    repo.commit("Start")
    repo.git("branch", "release/1.0.1")
    commit = repo.commit(f"[BugFix] {HOSTILE} \u202e", {"a": ""})
    ingest(repo, commit, log(**{"test_a[<b>]": f"KeyError: {HOSTILE}"}), job=HOSTILE)
    with closing(sqlite3.connect(repo.path / ".git/rlrelease/triage.sqlite")) as database, database:
        database.execute("UPDATE runs SET url = 'javascript:alert(3)'")

    first = build(repo)

    for page in (first, first.click("td.new a"), first.open("releases.html")):
        assert HOSTILE in page.text
        assert page.whole.select("main script, img, b, [onerror], [href^=javascript]") == []
        assert "\u202e" not in page.file.read_text(encoding="utf-8")


def test_a_second_build_removes_its_old_pages_and_no_other_file(repo):
    old, new = trunk(repo, None, None)
    top = build(repo).file.parent
    (own := top / "commits/notes.html").write_text("mine")
    build(repo, "--commits", 1)
    assert sorted((top / "commits").iterdir()) == sorted([top / f"commits/{new}.html", own])
    assert old[:9] not in (top / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("existing", ["site", "site/index.html", "site/site.css"])
def test_someone_elses_file_is_not_replaced(repo, existing):
    trunk(repo, None)
    repo.write({existing: "mine"})
    before = repo.state()
    assert "with --out" in repo.release("site", "--out", "site", code=2).err
    assert (repo.state(), (repo.path / existing).read_text()) == (before, "mine")


def test_a_dry_run_counts_the_files_and_writes_none(repo):
    trunk(repo, None)
    planned = repo.release("site", "--out", "site", "--dry-run", "--json").json
    assert not (repo.path / "site").exists()
    assert planned == repo.release("site", "--out", "site", "--json").json
    assert planned["files"] == len(list((repo.path / "site").rglob("*.*")))


def test_a_shallow_clone_and_a_damaged_quarantine_cost_only_their_own_parts(repo, tmp_path):
    repo.commit("Start", {"quarantine.toml": "[[tests"})
    repo.git("branch", "release/1.0.1")
    trunk(repo, None)
    shallow = repo.clone(tmp_path / "shallow", "--depth=1", "--no-single-branch")
    page = build(shallow, "--db", repo.path / ".git/rlrelease/triage.sqlite")
    assert page.marks() == "✓"
    assert "git fetch --unshallow" in page.open("releases.html").text
    assert "not valid TOML" in page.open("tests.html").text


@pytest.mark.slow
def test_it_serves_on_loopback_until_it_is_stopped(repo):
    trunk(repo, None)
    with repo.spawn("site", "--serve", "--json", text=True) as process, httpx.Client(trust_env=False) as client:
        try:
            url = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")["url"]
            assert urlsplit(url).hostname == "127.0.0.1"
            assert "Change 0" in client.get(url).text
            assert client.get(url, headers={"Host": "example.invalid"}).status_code == 403
            assert "--port" in repo.release("site", "--serve", "--port", urlsplit(url).port, code=2).err
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
