import codecs
import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repos import ROOT
from tools.release.errors import ReleaseError
from tools.release.project import Project
from tools.release.versioning import bump, numbers

SETTINGS = """[version]
sites = [{ path = "version.txt" }, { path = "ci/build.bat", pattern = "set V={version}" }]
"""
SCRIPT = "rem one\nrem two\nset V={}\n"


@pytest.fixture
def project(repo):
    repo.commit("Start", {"rlrelease.toml": SETTINGS, "version.txt": "0.6.0\n", "ci/build.bat": SCRIPT.format("0.6.0")})
    return repo


def read(repo, path):
    return (repo.path / path).read_text()


@pytest.mark.parametrize(
    ("current", "asked", "expected"),
    [
        ("0.6.0", "v0.6.1", "0.6.1"),
        ("0.6.9", "patch", "0.6.10"),
        ("0.6.1", "minor", "0.7.0"),
        ("0.6", "major", "1.0.0"),
        ("0.7.0rc1", "minor", "0.7.0"),
        ("0.7.1.dev1", "minor", "0.8.0"),
        ("1!2.0.post1", "patch", "1!2.0.1"),
        ("2024.12.0", "2025.01.0", "2025.01.0"),
        ("2024.01.5", "patch", "2024.01.6"),
        ("2024.01.5", "minor", "2024.02.0"),
        ("24.09.001", "minor", "24.10.000"),
        ("10.20.30", "major", "11.0.0"),
        ("1.2.0.post0.dev0", "patch", "1.2.1"),
        ("1.2.3", "rc", "1.2.4rc1"),
        ("1.3.0.dev2", "rc", "1.3.0rc1"),
        ("1.3.0b2", "rc", "1.3.0rc1"),
        ("1.3.0rc1", "rc", "1.3.0rc2"),
        ("1.3rc0.dev0", "rc", "1.3rc0"),
        ("1.2.0+dev", "rc", "1.2.1rc1"),
        ("1.2.3", "dev", "1.2.4.dev0"),
        ("1.3.0.dev", "dev", "1.3.0.dev1"),
        ("1.3.0rc1", "dev", "1.3.0rc2.dev0"),
        ("2025.01.0rc2.dev4", "dev", "2025.01.0rc2.dev5"),
    ],
)
def test_what_a_request_means(current, asked, expected):
    assert numbers.requested(asked, current, force=False) == expected


@pytest.mark.parametrize(
    ("kind", "found", "expected"),
    [
        ("series", "2024.09", "2025.01"),
        ("series", "2024.12", "2025.01"),
        ("series", "2024.9", "2025.1"),
        ("next-minor", "2024.09.0", "2025.02.0"),
        ("minor", "12", "1"),
        ("semver", "2024.9.0", "2025.1.0-rc.1"),
    ],
)
def test_leading_zeros_go_only_where_they_belong(kind, found, expected):
    assert numbers.spell(kind, "2025.01.0-rc.1", found) == expected


def test_every_form_of_version_is_written_and_read_back(project):
    for version in ("0.7.0.dev1", "0.7.0rc1", "0.7.0", "0.7.0+cpu.1", "0.7.0.post1", "1!0.1"):
        project.release("bump", version)
        assert read(project, "ci/build.bat") == SCRIPT.format(version)


@pytest.mark.parametrize(
    ("version", "message"), [("0.5.9", "lower"), ("0.6.0", "already"), ("1.0-SNAPSHOT", "not a version")]
)
def test_a_doubtful_version_needs_force(project, version, message):
    before = project.state()
    assert message in project.release("bump", version, code=2).err
    assert project.state() == before
    project.release("bump", version, "--force")
    assert project.release("bump", "--check", "--json").json == {"version": version, "stale": []}


@pytest.mark.parametrize("arguments", [[], ["banana", "--force"], ['1.0"', "--force"], [""], ["1.0", "--check"]])
def test_bad_arguments_change_nothing(project, arguments):
    assert project.release("bump", *arguments, code=2).err.startswith("error: ")
    assert project.git("status", "--porcelain") == ""


def test_the_current_version_mends_drift(project):
    project.write({"ci/build.bat": SCRIPT.format("0.5.0")})
    assert "ci/build.bat:3  0.5.0" in project.release("bump", "--check", code=1).out
    project.release("bump", "0.6.0")
    assert project.git("status", "--porcelain") == ""


def test_a_dry_run_shows_the_changes_and_makes_none(project):
    before = project.state()
    changes = project.release("bump", "patch", "--commit", "--dry-run", "--json").json["changes"]
    assert changes[1] == {"path": "ci/build.bat", "line": 3, "old": "0.6.0", "new": "0.6.1"}
    assert project.state() == before


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: codecs.BOM_UTF8 + text.rstrip().encode(),
        lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    ],
)
def test_only_the_versions_bytes_change(repo, save):
    def files(version):
        return {"version.txt": save(f"{version}\n"), "build.bat": save(f"rem café\nset BUILD_VERSION={version}\n")}

    repo.write(files("0.9.0"))
    (repo.path / "build.bat").chmod(0o750)
    repo.release("bump", "0.10.0")
    assert {path: (repo.path / path).read_bytes() for path in files("")} == files("0.10.0")
    assert (repo.path / "build.bat").stat().st_mode & 0o777 == 0o750


def test_a_link_stays_a_link(project):
    project.git("mv", "version.txt", "ci/number")
    (project.path / "version.txt").symlink_to("ci/number")
    project.commit("Link the version")
    assert bump.version_at(Project.open(project.path), "HEAD") == "0.6.0"
    project.release("bump", "patch", "--commit")
    assert (project.path / "version.txt").is_symlink()
    assert project.git("show", "HEAD:ci/number") == "0.6.1"
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("script", ["set OTHER=0.6.0\n", None])
def test_a_site_that_no_longer_matches_stops_the_bump(project, script):
    project.commit("Rework the script", {"ci/build.bat": script})
    assert "ci/build.bat" in project.release("bump", "0.6.1", code=2).err
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("path", ["../outside", "{outside}", "link", ".git/HEAD"])
def test_a_site_outside_the_repository_is_refused(project, tmp_path, path):
    outside = tmp_path / "outside"
    outside.write_text("0.6.0\n")
    (project.path / "link").symlink_to(outside)
    project.commit("Point away", {"rlrelease.toml": SETTINGS.replace("version.txt", path.format(outside=outside))})
    assert "outside the repository" in project.release("bump", "0.6.1", code=2).err
    with pytest.raises(ReleaseError, match="outside the repository"):
        bump.plan_commit(Project.open(project.path), "HEAD", "0.6.1")
    assert outside.read_text() == "0.6.0\n"


def test_a_failed_write_puts_back_the_files_before_it(project, monkeypatch):
    replace = Path.replace

    def fail_on_the_script(draft, target):
        if target.name == "build.bat":
            raise OSError(errno.EIO, "Input/output error", str(target))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_script)
    assert "build.bat: Input/output error" in project.release("bump", "patch", code=2).err
    assert project.git("status", "--porcelain") == ""


def signalled_between_two_files(project, number):
    program = f"""
import os, sys
from tools.release.cli.main import main
sys.addaudithook(lambda event, args: event == "os.rename" and str(args[1]).endswith(".bat") and os.kill(os.getpid(), {number}))
main(["-C", sys.argv[1], "bump", "patch", "--commit"])
"""  # noqa: E501
    return subprocess.run([sys.executable, "-c", program, project.path], cwd=ROOT, capture_output=True).returncode


def test_a_terminated_bump_undoes_itself(project):
    assert signalled_between_two_files(project, signal.SIGTERM.value) == 2
    assert project.git("status", "--porcelain") == ""


def test_a_killed_bump_is_made_once_by_the_next_run(project):
    assert signalled_between_two_files(project, signal.SIGKILL.value) == -signal.SIGKILL
    assert "interrupted" in project.release("bump", "--check", code=1).err
    project.release("bump", "patch", "--commit")
    assert project.subjects("HEAD") == ["Start", "[Versioning] v0.6.1"]
    assert project.git("status", "--porcelain") == ""


def test_a_commit_leaves_other_work_where_it_was_even_in_the_same_file(project):
    staged = SCRIPT.replace("one", "staged")
    unstaged = staged.replace("two", "unstaged")
    project.write({"ci/build.bat": staged.format("0.6.0"), "new.py": "pass\n"})
    project.git("add", "-A")
    project.write({"ci/build.bat": unstaged.format("0.6.0")})

    result = project.release("bump", "v0.6.1", "--commit", "--json").json

    assert result["commit"] == project.sha("main")
    assert project.subjects("HEAD^..") == ["[Versioning] v0.6.1"]
    assert project.git("show", "HEAD:ci/build.bat") == SCRIPT.format("0.6.1").strip()
    assert project.git("show", ":ci/build.bat") == staged.format("0.6.1").strip()
    assert read(project, "ci/build.bat") == unstaged.format("0.6.1")
    assert project.git("status", "--porcelain") == "MM ci/build.bat\nA  new.py"


def test_a_bump_can_be_committed_afterwards_and_on_a_detached_head(project):
    project.git("switch", "-q", "--detach")
    project.release("bump", "0.6.1")
    project.release("bump", "0.6.1", "--commit")
    assert project.subjects("main..HEAD") == ["[Versioning] v0.6.1"]
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("lock", ["index.lock", "refs/heads/main.lock"])
def test_a_commit_that_git_refuses_changes_nothing(project, lock):
    before = project.state()
    project.write({f".git/{lock}": ""})
    assert lock in project.release("bump", "patch", "--commit", code=2).err
    assert project.state() == before


def test_a_commit_needs_a_parent_that_has_the_sites(repo):
    repo.write({"version.txt": "0.6.0\n"})
    assert "no commits" in repo.release("bump", "patch", "--commit", code=2).err
    repo.git("commit", "-q", "--allow-empty", "-m", "Start")
    assert "not committed" in repo.release("bump", "patch", "--commit", code=2).err
    assert read(repo, "version.txt") == "0.6.0\n"


def test_another_branch_is_bumped_in_the_object_store_by_its_own_settings(project):
    project.git("branch", "release/0.6.1")
    project.commit("Move on", {"rlrelease.toml": '[version]\nsites = [{ path = "NEW" }]\n', "NEW": "0.9.0\n"})
    before, opened = project.state(), Project.open(project.path)

    commit = bump.write_commit(opened.repo, bump.plan_commit(opened, "release/0.6.1", "0.6.1"))

    assert project.git("diff", "--name-only", "release/0.6.1", commit).split() == ["ci/build.bat", "version.txt"]
    assert project.subjects(f"release/0.6.1..{commit}") == ["[Versioning] v0.6.1"]
    assert bump.version_at(opened, commit) == "0.6.1"
    assert bump.write_commit(opened.repo, bump.plan_commit(opened, commit, "0.6.1")) == commit
    assert project.state() == before
