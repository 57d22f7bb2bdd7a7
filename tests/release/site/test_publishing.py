"""`pages`: one folder with the manual, the dashboard and the previews."""

import io
import stat
import zipfile

import pytest

from tests.support.github import faults
from tests.support.github.routes.actions import CI
from tools.release.site import artifacts

from .reading import Page

SETTINGS = "[site]\nurl = 'https://{owner}.example.invalid/{repo}/'\npreview-artifact = 'manual-*'\n"


class Site:
    def __init__(self, repo, github):
        self.repo, self.builds = repo, 0
        repo.commit("Start", {"rlrelease.toml": SETTINGS, "manual/index.html": "The manual"})
        self.hosted = github.host(repo, by_path=True)
        self.ci = CI(github, self.hosted)

    def propose(self, files, **fields):
        branch = f"topic-{len(self.hosted.pulls)}"
        self.repo.git("switch", "-qc", branch, "main")
        head = self.repo.commit(branch)
        self.repo.git("push", "-q", "origin", branch)
        self.repo.git("switch", "-q", "main")
        self.ci.run(head, event="pull_request", branch=branch, **fields).job("docs", artifacts={"manual-1": files})
        return self.hosted.open_pull(branch)

    def publish(self, *flags, code=0):
        self.builds += 1
        self.out = self.repo.path.parent / f"pages-{self.builds}"
        return self.repo.release("pages", "--out", self.out, "--manual", "manual", "--json", *flags, code=code)

    def left_out(self):
        return {each["pr"]: each["left_out"] for each in self.publish().json["previews"]}

    def read(self, path):
        return (self.out / path).read_text(encoding="utf-8")


@pytest.fixture
def site(repo, github):
    return Site(repo, github)


def test_it_holds_all_three_and_a_closed_pull_requests_pages_go(site, github):
    closing = site.propose({"index.html": "First"})
    site.propose({"index.html": "Second", "guide/a.html": "A guide"})

    assert site.left_out() == {1: None, 2: None}
    assert [site.read(path) for path in ("index.html", "previews/1/index.html", "previews/2/guide/a.html")] == [
        "The manual",
        "First",
        "A guide",
    ]
    assert "You can merge" in Page(site.out / "dashboard/pulls/1.html").text

    closing.state = "closed"
    site.publish()
    assert [path.name for path in (*site.out.glob("previews/*"), *site.out.glob("*/pulls/*"))] == ["2", "2.html"]
    assert github.writes == []


def test_triages_comment_links_to_pages_that_are_published(site):
    site.propose({"index.html": "First"})
    site.publish()
    comment = site.repo.release("triage", "pr", 1, "--comment", "--dry-run").err
    for title, path in {"Dashboard": "dashboard/pulls/1.html", "Docs preview": "previews/1/"}.items():
        assert f"[{title}](https://acme.example.invalid/widgets/{path})" in comment
        assert (site.out / path).exists()

    site.repo.write({"rlrelease.toml": None})
    assert "Dashboard" not in site.repo.release("triage", "pr", 1, "--comment", "--dry-run").err


def test_the_least_active_previews_make_room(site):
    site.repo.commit("Limit", {"rlrelease.toml": f"{SETTINGS}megabytes = 1\n"})
    for size in (400_000, 400_000, 598_000):
        site.propose({"index.html": "x" * size})

    left_out = site.left_out()

    assert [number for number, reason in left_out.items() if reason] == [2, 1]
    assert sum(file.stat().st_size for file in site.out.rglob("*.*")) <= 10**6
    assert "over its limit of 1 MB" in Page(site.out / "previews/1/index.html").text


def test_a_manual_that_is_too_large_is_refused(site):
    site.repo.write({"rlrelease.toml": f"{SETTINGS}megabytes = 1\n", "manual/large": "x" * 10**6})
    assert "the limit is 1 MB" in site.publish(code=1).err
    assert not list(site.out.parent.glob("*pages*")) + list(site.out.parent.glob(".rlrelease*"))


def test_a_preview_cannot_write_outside_its_folder_or_hold_a_link(site):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name in ("index.html", "../../index.html", "/absolute.html"):
            archive.writestr(name, "Forged")
        link = zipfile.ZipInfo("config")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(link, "../../../repo/.git/config")
    site.propose(data.getvalue())

    site.publish()

    assert site.read("index.html") == "The manual"
    assert sorted(path.name for path in (site.out / "previews/1").iterdir()) == [
        "absolute.html",
        "config",
        "index.html",
    ]
    assert not any(path.is_symlink() for path in site.out.rglob("*"))


@pytest.mark.parametrize(
    ("files", "fields", "reason"),
    [
        ({"a.html": ""}, {}, "no index.html"),
        (b"not a zip", {}, "cannot be unpacked"),
        ({"index.html": "", "index.html/inner": ""}, {}, "cannot be unpacked"),
        (dict.fromkeys(("index.html", "a", "b", "c"), ""), {}, "over the limit"),
        ({"index.html": ""}, {"head_repository": {"full_name": "stranger/widgets"}}, "No run of its head"),
    ],
)
def test_one_bad_preview_costs_only_itself(site, monkeypatch, files, fields, reason):
    monkeypatch.setattr(artifacts, "_MOST_FILES", 3)
    site.propose(files, **fields)
    site.propose({"index.html": "Second"})
    left_out = site.left_out()
    assert (reason in left_out[1], left_out[2]) == (True, None)
    assert reason in Page(site.out / "previews/1/index.html").text


@pytest.mark.parametrize("allowed", ["true", "false"])
def test_forks_can_be_left_out(site, allowed):
    site.repo.commit("Choose", {"rlrelease.toml": f"{SETTINGS}fork-previews = {allowed}\n"})
    site.propose({"index.html": "From a fork"}, head_repository={"full_name": "stranger/widgets"})
    site.hosted.records["forks"][1] = "stranger/widgets"
    site.publish()
    assert (site.read("previews/1/index.html") == "From a fork") == (allowed == "true")


@pytest.mark.parametrize("call", ["/pulls", "/artifacts$", "/zip"])
def test_an_outage_publishes_nothing_so_the_last_site_stays(site, github, call):
    site.propose({"index.html": "First"})
    github.fail(faults.status(500), on=f"GET .*{call}", times=1000)
    site.publish(code=2)
    assert not site.out.exists()


def test_it_leaves_the_last_requests_to_other_jobs(site, github):
    site.propose({"index.html": "First"})
    github.limits.remaining = 200
    assert "which other jobs need" in site.publish(code=2).err


def test_a_dry_run_writes_nothing_and_a_used_folder_is_refused(site):
    assert site.publish("--dry-run").json["bytes"] > 0
    assert not site.out.exists()
    assert "not an empty folder" in site.repo.release("pages", "--out", "manual", code=2).err
    assert "no index.html" in site.repo.release("pages", "--out", "new", "--manual", ".", code=2).err
