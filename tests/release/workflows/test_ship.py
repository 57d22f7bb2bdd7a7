import os
import pty
import socket
import sysconfig

import pytest

from tests.support.github.routes.releases import files

from .stories import BRANCH, BUMP, FILES, FIRST, SECOND, SHIP, names, released, set_gate, statuses

pytestmark = pytest.mark.slow


def test_a_patch_release_from_its_picks_to_a_draft_on_github(demo, index, github):
    hosted = github.host(demo, by_path=True)
    set_gate(demo, "python -c \"import demo; assert (demo.ANSWER, demo.__version__) == (42, '0.6.1')\"")
    demo.write({"src/demo/answer.py": "ANSWER = 'uncommitted'\n"})
    checkout = demo.state()[1:]

    report = demo.release(*SHIP, "--yes", "--json").json

    assert set(statuses(report).values()) == {"done"}
    assert released(hosted.bare) == [FIRST, BUMP]
    assert hosted.bare.sha(BRANCH) == hosted.bare.sha("v0.6.1^{commit}") == report["commit"]
    assert names(index) == FILES
    (draft,) = hosted.records["releases"].values()
    assert (draft["tag_name"], draft["draft"]) == ("v0.6.1", True)
    assert "First fix" in draft["body"]
    assert files(hosted, draft["id"]) == {name: (index / name).read_bytes() for name in FILES}
    assert demo.state()[1:] == checkout


def test_a_calendar_version_keeps_its_zeros(demo, index):
    demo.release("ship", "v2025.01.0", "--yes")
    report = demo.release("ship", "2025.01.1", "--rehearse", "--json").json

    assert demo.git("tag", "--points-at", "release/2025.01.0") == "v2025.01.0"
    assert '"2025.01.0"' in demo.git("show", "v2025.01.0:pyproject.toml")
    assert names(index) == ["demo-2025.1.0-py3-none-any.whl", "demo-2025.1.0.tar.gz"]
    assert (report["version"], report["tag"], report["previous_tag"]) == ("2025.01.1", "v2025.01.1", "v2025.01.0")


def test_a_gate_imports_the_release_even_from_a_script_of_another_interpreter(demo, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(demo.path / "src"))
    demo.write({"src/demo/answer.py": "ANSWER = 42\n"})
    set_gate(demo, f"""'{sysconfig.get_path("scripts")}/python' -c 'import demo; print("It is", demo.ANSWER); 1/0'""")

    assert "It is 41" in demo.release("ship", "0.6.1", "--yes", code=1).out


def test_a_gate_runs_in_a_clean_checkout_and_is_told_about_the_release(plain, tmp_path, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", "secret")
    said = "$RLRELEASE_VERSION $RLRELEASE_PREVIOUS_TAG $RLRELEASE_COMMIT $(cat a.txt) $(ls) $TWINE_PASSWORD"
    set_gate(plain, f"echo {said} > '{tmp_path}/said'; echo litter > a.txt")

    commit = plain.release(*SHIP, "--json").json["commit"]

    assert (tmp_path / "said").read_text() == f"0.6.1 v0.6.0 {commit} fixed a.txt version.txt\n"
    assert plain.git("diff") == ""


def test_gates_run_in_order_until_one_fails_whatever_they_are_called(plain):
    gates = {"../unit ✅": "true", "lint": "echo Untidy; exit 3", "never": "false"}
    plain.write({"rlrelease.toml": "".join(f"[[ship.gates]]\nname='{n}'\nrun='{run}'\n" for n, run in gates.items())})

    for first in ("passed", "remembered"):
        results = plain.release(*SHIP, "--json", code=1).json["gates"]
        assert [result["status"] for result in results] == [first, "failed", "planned"]
    assert results[1]["output"] == "Untidy\nIt failed with exit status 3."
    assert names(plain.path / ".git/rlrelease/ship/0.6.1/logs") == ["1--unit-.log", "2-lint.log"]


def test_with_no_package_no_remote_and_no_github_it_tags_and_skips_the_rest(plain):
    steps = statuses(plain.release(*SHIP, "--json").json)

    assert [name for name in steps if steps[name] == "done"] == ["cut", "pick", "bump", "notes", "tag"]
    assert {steps[name] for name in ("gates", "build", "verify", "push", "publish", "github")} == {"skipped"}
    assert released(plain) == [FIRST, BUMP]


@pytest.mark.parametrize("padding", range(3))
def test_a_failed_gates_log_is_readable_wherever_its_end_is_cut(plain, padding):
    output = ("✗" * 50_000 + "x" * padding + "\ncafé ✗\n").encode() + b"stray \xff\n"
    plain.commit("Add the output", {"output": output})
    set_gate(plain, "cat output; exit 1")

    shown = plain.release("ship", "0.7.0", code=1).out
    assert "café ✗\n" in shown
    assert shown.count("\ufffd") == 1


def test_a_failed_gate_stops_it_and_a_picked_fix_finishes_it(plain, origin):
    set_gate(plain, "echo Looking for b.txt\ntest -f b.txt\necho Found")

    stopped = plain.release(*SHIP, "--yes", code=1)
    assert "Looking for b.txt" in stopped.out
    assert "The gate tests failed" in stopped.out
    assert plain.git("tag") == origin.git("tag") == "v0.6.0"
    plain.release(*SHIP, "--yes", code=1)

    plain.release(*SHIP, "--pick", "12", "--yes")
    assert released(origin) == [FIRST, BUMP, SECOND]


def test_a_passed_gate_is_remembered_until_the_tree_or_the_command_changes(plain, origin, tmp_path):
    runs = tmp_path / "runs"
    set_gate(plain, f"echo one >> '{runs}'")
    for picks in ((), (), ("--pick", "12")):
        assert "Pass --yes to push" in plain.release(*SHIP, *picks, code=2).err
    set_gate(plain, f"echo two >> '{runs}'")
    plain.release(*SHIP, "--yes")

    assert runs.read_text().split() == ["one", "one", "two"]


@pytest.mark.parametrize(("answer", "code", "tags"), [(b"n\n", 1, 1), (b"\n", 1, 1), (b"\x04", 1, 1), (b"y\n", 0, 2)])
def test_it_asks_before_anything_leaves_the_machine(plain, origin, answer, code, tags):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    process = plain.spawn(*SHIP, stdin=terminal)
    _, said = process.communicate(timeout=60)
    os.close(keyboard)
    os.close(terminal)

    assert b"push release/0.6.1 and v0.6.1 to origin" in said
    assert process.returncode == code
    assert len(origin.git("tag").split()) == len(plain.git("tag").split()) == tags


def test_a_dry_run_shows_the_plan_and_changes_nothing(demo, origin, index):
    before = demo.state(), origin.git("for-each-ref")

    assert FIRST in demo.release(*SHIP, "--dry-run").out
    report = demo.release(*SHIP, "--dry-run", "--json").json

    assert statuses(report)["publish"] == "planned"
    assert demo.subjects(f"v0.6.0..{report['commit']}") == [FIRST, BUMP]
    assert (demo.state(), origin.git("for-each-ref")) == before
    assert not (demo.path / ".git/rlrelease/ship").exists()


def test_a_conflict_picks_nothing_and_says_what_is_needed(plain):
    stopped = plain.release("ship", "0.6.1", "--pick", "12", "--pick", "13", code=1)

    assert f"applies after 1 earlier commit:\n{'':23}{plain.sha('main~2'):.9} {FIRST}" in stopped.err
    assert plain.sha(BRANCH) == plain.sha("v0.6.0")
    plain.release("ship", "0.6.1", "--pick", "13", "--with-deps")
    assert plain.git("show", "v0.6.1:a.txt") == "better"


def test_a_minor_release_starts_from_the_trunk_and_from_names_another_start(plain):
    plain.release("ship", "0.7.0")
    assert plain.sha("v0.7.0~1") == plain.sha("main")

    assert "--from" in plain.release("ship", "0.8.1", code=2).err
    plain.release("ship", "0.8.1", "--from", "main~1")
    assert plain.sha("v0.8.1~1") == plain.sha("main~1")


def test_a_checked_out_release_branch_follows(plain):
    plain.git("switch", "-q", "-c", BRANCH, "v0.6.0")
    plain.release(*SHIP)

    assert (plain.path / "version.txt").read_text() == "0.6.1\n"
    assert plain.git("status", "--porcelain") == ""


def test_a_package_that_only_the_trunk_has_is_not_looked_for(repo):
    repo.commit("Start", {"version.txt": "0.6.0\n", "rlrelease.toml": "[build]\npackages = []\n"})
    repo.git("tag", "v0.6.0")
    repo.commit("Add a package", {"rlrelease.toml": '[build]\npackages = ["new"]\n', "new/setup.py": ""})

    assert statuses(repo.release("ship", "0.6.1", "--json").json)["build"] == "skipped"


def test_a_wheel_that_does_not_import_is_not_tagged_though_the_one_before_did(demo, index):
    assert "Pass --yes to upload 2 files" in demo.release(*SHIP, code=2).err
    demo.commit("[BugFix] Lose a module (#14)", {"src/demo/answer.py": None})

    assert "No module named 'demo.answer'" in demo.release(*SHIP, "--pick", "14", "--yes", code=1).out
    assert (demo.git("tag"), names(index)) == ("v0.6.0", [])


def test_an_unreachable_index_is_found_before_the_tag(demo, origin, index):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        assert url in demo.release(*SHIP, "--yes", "--repository-url", url, code=2).err.rpartition("error:")[2]
    assert demo.git("tag") == origin.git("tag") == "v0.6.0"

    assert "Building" not in demo.release(*SHIP, "--yes").err
    assert (released(origin), names(index)) == ([FIRST, BUMP], FILES)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["banana"], "", "not a version"),
        (["0.6.0"], "", "v0.6.0 exists already"),
        (["0.5.0"], "", "lower than the current version"),
        (["0.6.1", "--pick", "999"], "", "#999"),
        (["0.6.1", "--from", "nowhere"], "", "not a commit"),
        (["0.6.1", "--out", "here"], "", "Add --rehearse"),
        (["0.6.1"], "[ship", "not valid TOML"),
        (["0.6.1"], "[ship]\ngate = []", "unknown key"),
        (["0.6.1"], "[[ship.gates]]\nname = 'tests'", "`run`"),
        (["0.6.1"], "[[ship.gates]]\nname = 'tests'\nrun = ' '", "empty command"),
        (["0.6.1"], "[[ship.gates]]\nname = ''\nrun = 'true'", "a gate's name"),
        (["0.6.1"], "[[ship.gates]]\nname = 'a'\nrun = 'true'\n" * 2, "same name"),
        (["0.6.1"], "[publish]\nurl = 'x'", "unknown key"),
        (["0.6.1"], "tag-prefix = 'a b'", "cannot name a tag"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(plain, arguments, settings, message):
    plain.write({"rlrelease.toml": settings})
    before = plain.state()

    assert message in plain.release("ship", *arguments, "--yes", code=2).err
    assert plain.state() == before


@pytest.mark.parametrize("flag", ["--yes", "--rehearse"])
def test_a_shallow_clone_is_refused(plain, tmp_path, flag):
    assert "--unshallow" in plain.clone(tmp_path / "shallow", "--depth=1").release(*SHIP, flag, code=2).err


def test_ship_tells_what_its_picks_leave_behind(plain):
    plain.commit("[BugFix] Use it (#14)", {"code.py": "print(missing)\n"})
    plain.commit("[BugFix] Mend #14 (#15)", {"c.txt": "mended\n"})

    said = plain.release("ship", "0.6.1", "--pick", "14").err

    assert "later fixes on the trunk cite it" in said
    assert "code.py:1: the picks leave the undefined name 'missing'" in said


def test_a_reverted_pick_needs_allowing(plain):
    plain.commit('Revert "[BugFix] Second fix" (#14)', {"b.txt": None})

    assert "without 12, or with --allow-reverted" in plain.release("ship", "0.6.1", "--pick", "12", code=1).out
    assert plain.release("ship", "0.6.1", "--pick", "12", "--allow-reverted", "--json").json["shipped"]


def test_nothing_is_shipped_until_the_index_lists_the_upload(demo, origin, index, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tools.release.publishing.index.Index.upload", lambda *args: None)
        patch.setattr("tools.release.publishing.uploading.OTHERS_LIST_WITHIN", 0)
        assert "could not be confirmed" in demo.release(*SHIP, "--yes", code=2).err
    assert "Shipped" in demo.release(*SHIP, "--yes").out
    assert names(index) == FILES
