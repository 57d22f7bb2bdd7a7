"""What the release commit holds, and what it and its tags are called."""

import json
from pathlib import Path

import pytest

from .habits import TODAY, files_of, fix, release, settle, until_bump

BRANCH = "release/0.6.1"
TOWNCRIER = '[tool.towncrier]\nname = "demo"\ndirectory = "news"\nfilename = "NEWS.rst"\n'
CORE = """
[version]
sites = [{ path = "version.txt" }]
[version.groups.core]
sites = [{ path = "core/version.txt" }]
tag = "core-v{version}"
"""


def prepare(repo, *commands):
    settle(repo, f"[ship]\nprepare = {json.dumps(commands)}")


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [("demo-{version}", "demo-1.0.0", "demo-1.0.1rc1"), ("rel_{version:_}", "rel_1_0_0", "rel_1_0_1rc1")],
)
def test_templates_name_the_tag_and_the_messages(repo, template, old, new):
    release(repo, "1.0.0", tag=old)
    settle(repo, f'tag = "{template}"\ncommit-message = "{{version}} on {{date}}"\ntag-message = "After {{previous}}"')

    report = repo.release("ship", "1.0.1rc1", "--json").json

    assert (report["tag"], report["previous_tag"]) == (new, old)
    assert repo.git("log", "-1", "--format=%B", new) == f"1.0.1rc1 on {TODAY}"
    assert repo.git("tag", "--list", "--format=%(contents)", new) == "After 1.0.0"


def test_named_tags_are_not_taken_for_a_first_release(repo):
    release(repo, "1.1", tag="demo-{}")
    assert 'tag = "demo-{version}"' in repo.release("ship", "1.2", code=2).err


def test_the_tags_of_something_else_are_no_obstacle(repo):
    repo.commit("Start", {"version.txt": "0.0.1\n"})
    repo.git("tag", "data-2024.1")
    assert until_bump(repo, "0.1.0")["tag"] == "v0.1.0"


def test_what_prepare_writes_is_in_the_one_commit(plain):
    plain.commit("Ignore", {".gitignore": "*.tmp\n"})
    write = 'echo "$RLRELEASE_PREVIOUS_TAG $RLRELEASE_VERSION $(cat version.txt)" > "new file"; chmod +x "new file"'
    prepare(plain, write, "rm a.txt; touch litter.tmp")
    start = plain.sha("main")

    commit = until_bump(plain, "0.7.0")["commit"]

    assert plain.sha(f"{commit}^") == start
    assert files_of(plain, commit) == [".gitignore", "b.txt", "new file", "version.txt"]
    assert plain.git("show", f"{commit}:new file") == "v0.6.0 0.7.0 0.7.0"
    assert plain.git("ls-tree", commit, "new file").startswith("100755")
    assert plain.git("status", "--porcelain") == ""


def test_a_prepare_command_that_fails_leaves_nothing_changed(plain):
    prepare(plain, "echo half > a.txt", "echo No network; exit 3")
    before = plain.state()

    assert "No network" in plain.release("ship", "0.6.1", "--pick", "11", code=2).err
    assert plain.state() == before


def test_prepare_runs_once_not_in_a_dry_run_and_also_after_a_bump_by_hand(plain, tmp_path):
    prepare(plain, f"echo ran >> '{tmp_path}/runs'; echo entry >> log.txt")
    plain.release("bump", "0.7.0", "--commit")

    assert "1 prepare command" in plain.release("ship", "0.7.0", "--dry-run").out
    assert until_bump(plain, "0.7.0")["commit"] == plain.release("ship", "0.7.0", "--json").json["commit"]
    assert (tmp_path / "runs").read_text() == "ran\n"
    assert plain.git("show", "v0.7.0:log.txt") == "entry"


def test_prepare_sees_a_fix_that_is_picked_after_it(plain):
    prepare(plain, "ls *.txt >> listing")
    until_bump(plain, "0.6.1")

    plain.release("ship", "0.6.1", "--pick", "12")
    assert plain.git("show", "v0.6.1:listing").split() == ["a.txt", "b.txt", "version.txt"]


def test_prepare_sees_each_later_fix(plain):
    prepare(plain, "ls *.txt >> listing")
    until_bump(plain, "0.6.1")
    until_bump(plain, "0.6.1", "--pick", "12")

    plain.release("ship", "0.6.1", "--pick", fix(plain, "c"))
    assert plain.git("show", "v0.6.1:listing").split() == ["a.txt", "b.txt", "c.txt", "version.txt"]


@pytest.mark.parametrize("edit", ["amend", "delete"])
def test_prepare_never_undoes_an_edit_to_what_it_wrote(plain, edit):
    prepare(plain, "echo generated > announcement")
    until_bump(plain, "0.6.1")
    plain.git("switch", "-q", BRANCH)
    if edit == "amend":
        plain.write({"announcement": "polished\n"})
        plain.git("commit", "-qa", "--amend", "--no-edit")
    else:
        plain.git("rm", "-q", "announcement")
        plain.git("commit", "-qm", "No announcement")
    edited = plain.git("ls-tree", "HEAD", "announcement")

    assert "have not seen the commits after it" in plain.release("ship", "0.6.1", "--pick", "12").err
    assert plain.git("ls-tree", "v0.6.1", "announcement") == edited


def test_prepare_is_not_run_again_after_a_squash_dropped_its_trailer(plain):
    prepare(plain, "echo entry >> log")
    until_bump(plain, "0.6.1")
    plain.git("switch", "-q", BRANCH)
    plain.git("commit", "-q", "--amend", "-m", "[Versioning] v0.6.1 (#30)")

    plain.release("ship", "0.6.1")
    assert plain.git("show", "v0.6.1:log") == "entry"


def test_prepare_cannot_change_the_version(plain):
    prepare(plain, "echo 0.9.9 > version.txt")
    before = plain.state()

    assert "no longer has the version 0.6.1" in plain.release("ship", "0.6.1", code=2).err
    assert plain.state() == before


def test_an_entry_that_misses_the_releases_section_is_warned_of(repo):
    release(repo, "0.6.0", files={"CHANGES.md": "## Unreleased\n\n- A fix.\n\n## 0.6.0 (2025-01-02)\n\n- First.\n"})
    settle(repo, '[[changelog.files]]\npath = "CHANGES.md"')
    until_bump(repo, "0.6.1")
    repo.git("switch", "-q", BRANCH)
    repo.commit("Fix late", {"CHANGES.md": "## Unreleased\n\n- Late.\n\n" + (repo.path / "CHANGES.md").read_text()})

    assert "not in the section for 0.6.1" in repo.release("ship", "0.6.1", "--dry-run").err


@pytest.fixture
def fragments(repo):
    files = {"towncrier.toml": TOWNCRIER, "NEWS.rst": ".. towncrier release notes start\n", "news/.gitkeep": ""}
    release(repo, "0.6.0", files=files)
    repo.commit("Fix one (#1)", {"news/1.bugfix.rst": "Fixed the first.\n"})
    repo.commit("Fix two (#2)", {"news/2.bugfix.rst": "Fixed the second.\n"})
    settle(repo, '[[changelog.towncrier]]\nconfig = "towncrier.toml"')
    return repo


def test_a_fragment_that_is_picked_after_the_release_commit_joins_its_section(fragments):
    until_bump(fragments, "0.6.1", "--pick", "1")

    report = fragments.release("ship", "0.6.1", "--pick", "1", "--pick", "2", "--json").json

    news = fragments.git("show", "v0.6.1:NEWS.rst")
    assert (news.count("0.6.1"), news.count("Fixed the")) == (1, 2)
    assert files_of(fragments, "v0.6.1:news") == [".gitkeep"]
    assert "Fixed the second." in Path(report["notes"]).read_text()


def test_a_section_that_was_edited_since_is_not_written_over(fragments):
    until_bump(fragments, "0.6.1", "--pick", "1")
    fragments.git("switch", "-q", BRANCH)
    news = (fragments.path / "NEWS.rst").read_text()
    fragments.commit("Polish", {"NEWS.rst": news.replace("the first", "the very first")})
    before = fragments.state()

    assert "news/2.bugfix.rst is left over" in fragments.release("ship", "0.6.1", "--pick", "2", code=1).err
    assert fragments.state() == before


def test_notes_show_the_section_before_it_is_written(fragments):
    assert "Fixed the second." in fragments.release("notes", "0.7.0").out


@pytest.fixture
def with_core(repo):
    release(repo, "1.0.0", files={"core/version.txt": "2.4.0\n"})
    repo.git("tag", "core-v2.4.0")
    fix(repo, "a")
    settle(repo, 'commit-message = "{version} with {core.version}"' + CORE)
    return repo


def test_a_group_is_tagged_and_pushed_with_the_release_even_by_a_run_without_also(with_core, origin):
    until_bump(with_core, "1.0.1", "--also", "2.4.1")

    report = with_core.release("ship", "1.0.1", "--yes", "--json").json

    assert report["tags"] == ["v1.0.1", "core-v2.4.1"]
    assert origin.git("tag", "--points-at", "release/1.0.1").split() == ["core-v2.4.1", "v1.0.1"]
    assert origin.subjects("v1.0.0..v1.0.1") == ["1.0.1 with 2.4.1"]


def test_a_group_that_stays_is_not_tagged_again(with_core):
    assert with_core.release("ship", "1.0.1", "--json").json["tags"] == ["v1.0.1"]
    assert "released already" in with_core.release("ship", "1.0.2", "--also", "core=2.4.0", code=2).err


def test_a_group_at_a_development_version_needs_its_own(with_core):
    with_core.commit("Go on", {"core/version.txt": "2.5.0.dev0\n"})
    assert "--also core=VERSION" in with_core.release("ship", "1.1.0", code=2).err


def test_a_branch_is_named_by_a_group_and_found_without_it(with_core):
    settle(with_core, 'branch = "release/{series}-{core.series}"' + CORE)

    assert "--also core=VERSION" in with_core.release("cut", "1.1.0", code=2).err
    assert with_core.release("cut", "1.1.0", "--also", "2.5.0", "--json").json["branch"] == "release/1.1-2.5"
    assert with_core.release("cut", "1.1.1", "--json").json["branch"] == "release/1.1-2.5"
