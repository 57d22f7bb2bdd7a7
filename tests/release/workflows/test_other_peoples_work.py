"""What `ship`, `cut` and `pick` do about a colleague's pushes, the user's edits and a second run."""

import filelock
import pytest

from tools.release.picking import delivery

NOTES = ".git/rlrelease/ship/0.6.1/notes.md"
UNTIL_NOTES = ("ship", "0.6.1", "--pick", "11", "--until", "notes")


@pytest.fixture
def colleague(plain, origin, tmp_path):
    return origin.clone(tmp_path / "colleague")


@pytest.mark.parametrize("command", ["cut 0.7.0", "ship 0.7.0 --until cut"])
def test_a_new_series_starts_from_the_remotes_trunk(plain, colleague, command):
    theirs = colleague.commit("Landed a minute ago", {"c.txt": "new\n"})
    colleague.git("push", "-q")

    assert "main has newer commits on origin" in plain.release(*command.split()).err

    assert plain.sha("release/0.7.0") == theirs != plain.sha("main")


def test_from_starts_where_it_says(plain, colleague):
    colleague.commit("Landed a minute ago")
    colleague.git("push", "-q")

    assert plain.release("cut", "0.7.0", "--from", "main").err == ""

    assert plain.sha("release/0.7.0") == plain.sha("main")


def test_a_cut_that_cannot_ask_the_remote_says_so(plain, tmp_path):
    plain.git("remote", "add", "origin", tmp_path / "nowhere")

    assert "Cannot read the remote origin" in plain.release("cut", "0.7.0").err

    assert plain.sha("release/0.7.0") == plain.sha("main")


@pytest.mark.parametrize("change", ["adds a commit", "takes a commit back"])
def test_a_fetch_while_a_pick_is_planned_does_not_move_its_lease(plain, origin, colleague, monkeypatch, change):
    plain.git("push", "-q", "origin", "main~2:refs/heads/stable")
    colleague.git("pull", "-q")
    colleague.git("switch", "-q", "stable")
    theirs = colleague.commit("Hotfix") if change == "adds a commit" else colleague.sha("HEAD^")
    deliver = delivery.deliver

    def fetch_and_deliver(*arguments):
        colleague.git("push", "-qf", "origin", f"{theirs}:stable")
        plain.git("fetch", "-q")
        return deliver(*arguments)

    monkeypatch.setattr("tools.release.cli.picking.deliver", fetch_and_deliver)
    plain.release("pick", "12", "--onto", "stable", "--push", code=1)

    assert origin.sha("stable") == theirs


def test_ship_does_not_put_back_a_commit_that_was_taken_off_the_remote_during_its_gates(plain, origin):
    plain.git("push", "-q", "origin", "main~2:refs/heads/release/0.6.1")
    take_back = f"git -C {origin.path} branch -f release/0.6.1 v0.6.0"
    plain.write({"rlrelease.toml": f"[[ship.gates]]\nname = 'slow'\nrun = '{take_back}'\n"})

    assert "has lost commits on origin" in plain.release("ship", "0.6.1", "--yes", code=1).out

    assert origin.sha("release/0.6.1") == plain.sha("v0.6.0")


def test_edited_notes_are_kept_and_gain_a_later_pick(plain):
    plain.release(*UNTIL_NOTES)
    notes = plain.path / NOTES
    notes.write_text(edited := "Highlights!\n\n" + notes.read_text())

    plain.release(*UNTIL_NOTES)
    assert notes.read_text() == edited

    plain.release(*UNTIL_NOTES, "--pick", "12")
    assert notes.read_text().startswith("Highlights!")
    assert "Second fix" in notes.read_text()


def test_notes_that_were_rewritten_stand_and_the_new_ones_go_beside_them(plain):
    plain.release(*UNTIL_NOTES)
    plain.write({NOTES: "All my own words.\n"})

    for _ in range(2):
        assert "notes.new.md" in plain.release(*UNTIL_NOTES, "--pick", "12").err

    assert (plain.path / NOTES).read_text() == "All my own words.\n"
    assert "Second fix" in (plain.path / NOTES).with_name("notes.new.md").read_text()


@pytest.mark.parametrize(("edit", "latest"), [("Mine\n\n{}", "notes.new.md"), ("Mine\n", "notes.new.new.md")])
def test_edits_to_the_notes_beside_them_are_kept_too(plain, edit, latest):
    plain.release(*UNTIL_NOTES)
    plain.write({NOTES: "All my own words.\n"})
    plain.release(*UNTIL_NOTES, "--pick", "12")
    beside = (plain.path / NOTES).with_name("notes.new.md")
    beside.write_text(edit.format(beside.read_text()))
    third = plain.commit("[BugFix] Third fix (#99)", {"third.txt": "fixed\n"})

    assert latest in plain.release(*UNTIL_NOTES, "--pick", "12", "--pick", third).err

    assert beside.read_text().startswith("Mine\n")
    assert "Third fix" in beside.with_name(latest).read_text()


def test_a_rehearsal_keeps_what_the_user_put_in_its_folder(plain):
    plain.release(*UNTIL_NOTES, "--rehearse")
    mine = {"build/rehearsal/notes.md": "Mine\n", "build/rehearsal/logs/saved.log": "Mine too\n"}
    plain.write(mine)

    plain.release(*UNTIL_NOTES, "--rehearse")

    assert {path: (plain.path / path).read_text() for path in mine} == mine


def test_a_rehearsal_leaves_a_folder_of_the_users_alone(plain):
    plain.write({"build/rehearsal/report.json": "Mine\n"})

    assert "something other than a rehearsal" in plain.release(*UNTIL_NOTES, "--rehearse", code=2).err

    assert (plain.path / "build/rehearsal/report.json").read_text() == "Mine\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lock", "flags"), [("build/rehearsal/.rlrelease.lock", ["--rehearse"]), (".git/rlrelease/turn.lock", [])]
)
def test_ship_waits_for_whoever_has_its_files(plain, lock, flags):
    plain.release("ship", "0.6.1", "--until", "cut", *flags)

    with filelock.FileLock(plain.path / lock):
        second = plain.spawn(*UNTIL_NOTES, *flags)
        assert any(b"Waiting for another" in line for line in second.stderr)
    second.communicate()

    assert second.returncode == 0
