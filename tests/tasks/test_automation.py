"""The sessions that the workflows call, against the fake GitHub."""

import json
import os
import shutil
import sys

import nox.command
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from rlbench.cli.main import main as rlbench
from tests.release.triage.stories import log
from tests.support.github.fake import ACTIONS_TOKEN
from tests.support.github.routes.actions import CI
from tests.support.repos import Repository
from tools.release.cli.main import main as rlrelease
from tools.tasks import actionlint, automation


class Stopped(Exception):
    """With `skip` or `error`, and the reason."""


class Session:
    """Runs our two programs in this process, which spares the suite an interpreter's start for each call."""

    name = "sample"

    def __init__(self, *posargs, cache_dir=None):
        self.posargs, self.cache_dir, self.logged = [str(each) for each in posargs], cache_dir, []
        self.log = self.logged.append

    def run(self, program, *arguments, success_codes=(0,), silent=False, stderr=None, **options):
        if program != "python":
            return nox.command.run([program, *arguments], silent=silent, **options)
        main = {"tools.release": rlrelease, "rlbench": rlbench}[arguments[1]]
        result = CliRunner().invoke(main, arguments[2:], catch_exceptions=False)
        if result.exit_code not in success_codes:
            self.error(result.stderr)
        return result.stdout

    def skip(self, reason):
        raise Stopped("skip", reason)

    def error(self, reason):
        raise Stopped("error", reason)


class World:
    """Pull request 1 comes from a fork, and the current folder is a checkout of the trunk alone."""

    def __init__(self, github, tmp_path):
        self.author = Repository.create(tmp_path / "author")
        self.base = self.author.commit("Start", {"version.txt": "0.6.0\n"})
        self.hosted = github.host(self.author, by_path=True)
        self.checkout = self.hosted.bare.clone(tmp_path / "checkout")
        self.author.git("switch", "-qc", "topic")
        self.head = self.push()
        self.hosted.open_pull("topic")
        self.hosted.records["forks"][1] = "visitor/widgets"
        self.ci = CI(github, self.hosted)

    def push(self):
        head = self.author.commit("A change")
        self.author.git("push", "-q", "origin", "topic")
        return head

    def run(self, fork="visitor/widgets", **fields):
        usual = {"event": "pull_request", "branch": "topic", "head_repository": {"full_name": fork}}
        return self.ci.run(self.head, **usual | fields)

    @property
    def comments(self):
        return [comment["body"] for comment in self.hosted.records["comments"].values()]


@pytest.fixture
def world(github, tmp_path, monkeypatch):
    made = World(github, tmp_path)
    monkeypatch.setenv("GH_TOKEN", ACTIONS_TOKEN)
    monkeypatch.chdir(made.checkout.path)
    return made


def test_a_comparison_prints_only_its_json_on_stdout(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(Repository.create(tmp_path / "repo").path)
    monkeypatch.setenv("BENCH_BASE", "nowhere")
    session = Session("--json")
    session.run = lambda *words, **options: nox.command.run([sys.executable, "-m", *words], **options)
    with pytest.raises(nox.command.CommandFailed):
        automation.compare(session, "--merge-base")
    out, err = capfd.readouterr()
    assert json.loads(out)["error"] in err


def test_a_forks_failure_is_triaged_into_one_comment(world):
    world.ci.run(world.base).job("test", "failure", log(test_old="KeyError: 1"))
    run = world.run().job("test", "failure", log(test_old="KeyError: 1", test_new="ValueError: 2"))
    automation.comment_triage(Session(run.fields["id"]))
    assert "1 New Failure, 1 Unrelated Failure" in world.comments[0]

    run.job("test", attempt=2)
    automation.comment_triage(Session(run.fields["id"]))
    [comment] = world.comments
    assert "You can merge normally" in comment
    assert world.checkout.sha("HEAD") == world.base


def test_only_a_run_of_the_pull_requests_present_head_gets_a_comment(world, github):
    others = [world.run(fork="other/widgets"), world.run(branch="copy"), world.run(event="push")]
    current = world.run()
    assert world.checkout.release("triage", "find-prs", current.fields["id"]).out == "1\n"
    for run in [*others, current]:
        if run is current:
            world.push()
        with pytest.raises(Stopped, match="skip"):
            automation.comment_triage(Session(run.fields["id"]))
    assert not github.writes


@pytest.mark.parametrize(("arguments", "cause"), [([7], "Cannot find run 7"), (["x"], "not a valid"), ([], "Usage")])
def test_a_run_that_is_not_there_is_an_error(world, arguments, cause):
    with pytest.raises(Stopped, match=f"(?s)error.*{cause}"):
        automation.comment_triage(Session(*arguments))


def result(name):
    row = {"name": name, "id": name, "verdict": "slower", "note": name, "base_seconds": 1, "head_seconds": 2}
    return {"passed": True, "base": {"name": name}, "head": {"name": name}, "benchmarks": [row], "notes": [name]}


def test_the_text_of_a_benchmark_result_stays_text(world, tmp_path):
    (file := tmp_path / "result.json").write_text(json.dumps(result("<b>x</b> [y](z) `@everyone\n# Title")))
    automation.comment_benchmarks(Session(world.run().fields["id"], file))
    [comment] = world.comments
    page = MarkdownIt("commonmark").enable("table").render(comment)
    assert "Failed: 1 benchmark got slower" in page
    assert "&lt;b&gt;x&lt;/b&gt; [y](z)" in page
    assert not any(tag in page for tag in ("<b>", "<a ", "<h1>"))


def test_without_a_readable_result_the_comment_says_so(world, tmp_path, monkeypatch):
    run, file = world.run().fields["id"], tmp_path / "result.json"
    monkeypatch.setattr(automation, "LARGEST_RESULT", 1000)
    for text in (None, "", "# Passed", '{"error": "# Passed"}', json.dumps(result("x" * 1000))):
        world.hosted.records["comments"].clear()
        if text is not None:
            file.write_text(text)
        automation.comment_benchmarks(Session(run, file))
        [comment] = world.comments
        assert "did not finish" in comment
        assert "Passed" not in comment


def test_the_viable_branch_waits_for_a_pass_and_a_stray_one_is_an_error(world):
    run = world.ci.run(world.base).job("lint", "failure").job("tests-gpu", "skipped")
    automation.advance_viable(session := Session())
    assert session.logged[-1] == "viable/strict: no commit has passed yet"

    run.job("lint", attempt=2)
    automation.advance_viable(Session())
    assert world.hosted.branches()["viable/strict"] == world.base

    world.author.git("push", "-q", "origin", "topic:viable/strict")
    with pytest.raises(Stopped, match=r"error.*not on main"):
        automation.advance_viable(Session())


def test_ship_takes_its_picks_from_the_variable(world, monkeypatch):
    world.checkout.git("tag", "v0.6.0")
    for number in (11, 12, 13):
        world.checkout.commit(f"Fix (#{number})", {f"{number}.txt": "fixed"})
    monkeypatch.setenv("PICKS", " #13, 11 ")
    automation.ship(Session("0.6.1", "--yes"))
    assert world.hosted.bare.subjects("v0.6.1")[1:] == ["Fix (#11)", "Fix (#13)", "[Versioning] v0.6.1"]


def test_the_baseline_is_the_highest_release_or_else_last_weeks_trunk(tmp_path, monkeypatch):
    new, old = Repository.create(tmp_path / "new"), Repository.create(tmp_path / "old")
    _, newest = new.commit("First"), new.commit("Second")
    monkeypatch.chdir(new.path)
    assert automation.baseline() == newest

    monkeypatch.chdir(old.path)
    for year in (2020, 2021):
        old.git("commit", "--allow-empty", "-m", "Old", env={"GIT_COMMITTER_DATE": f"{year}-01-01T00:00:00Z"})
    old.commit("Today")
    assert automation.baseline() == old.sha("HEAD^")
    for tag in ("v0.9.0", "v0.10.0", "v0.11.0rc1", "weekly"):
        old.git("tag", tag)
    assert automation.baseline() == "v0.10.0"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Put stand-ins for these programs, and nothing else, on PATH. Each installs a file that holds its arguments."""
    script = (
        f"#!{sys.executable} -S\nimport os, sys\n"
        "folder = os.environ.get('GOBIN') or sys.argv[3].removeprefix('--prefix=') + '/bin'\n"
        "os.makedirs(folder)\nprint(*sys.argv, file=open(folder + '/actionlint', 'w'))\n"
    )
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("GOBIN", raising=False)

    def provide(*names):
        for name in names:
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)

    return provide


@pytest.mark.parametrize(
    ("present", "asked"),
    [
        (["conda", "go"], "--override-channels --channel=conda-forge actionlint="),
        (["go"], "go install github.com/rhysd"),
    ],
)
def test_actionlint_is_installed_once_from_its_makers_or_conda_forge(programs, tmp_path, present, asked):
    programs(*present)
    found = actionlint.program(Session(cache_dir=tmp_path))
    assert asked in (tmp_path / found).read_text()
    shutil.rmtree(os.environ["PATH"])
    assert actionlint.program(Session(cache_dir=tmp_path)) == found


def test_actionlint_on_path_comes_first_and_without_any_the_session_says_what_to_do(programs, tmp_path):
    with pytest.raises(Stopped, match="Put it on PATH"):
        actionlint.program(Session(cache_dir=tmp_path))
    programs("actionlint", "conda")
    assert actionlint.program(Session(cache_dir=tmp_path)) == str(tmp_path / "bin" / "actionlint")
