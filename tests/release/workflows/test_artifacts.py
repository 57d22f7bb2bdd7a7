"""`ship` with files that it did not build: from `--wheels`, from a command, and in its own dist folder."""

import json
import os
import shutil
import sysconfig

import pytest

from tests.support.projects import package, wheel
from tools.release.publishing import building, distributions
from tools.release.workflows.ship.artifacts import Artifacts

from .stories import FILES, SHIP, names, statuses

pytestmark = pytest.mark.slow

PURE, SDIST = FILES
MACHINE = sysconfig.get_platform().rpartition("-")[2]
UNREPAIRED, PORTABLE = f"py3-none-linux_{MACHINE}", f"py3-none-manylinux2014_{MACHINE}"
WINDOWS = "py3-none-win_amd64"
BROKEN = {"demo/__init__.py": "raise ImportError('broken build')"}
ANSWER = {"demo/__init__.py": '__version__ = "0.6.1"\nfrom .answer import ANSWER\n', "demo/answer.py": "ANSWER = 42\n"}
linux = pytest.mark.skipif(not sysconfig.get_platform().startswith("linux"), reason="It installs Linux wheels.")

GROUPS = """\
[version]
sites = [{ path = "app/pyproject.toml", pattern = 'version = "{version}"' }]
[version.groups.core]
sites = [{ path = "core/pyproject.toml", pattern = 'version = "{version}"' }]
packages = ["core"]
[version.groups.extra]
sites = [{ path = "extra/pyproject.toml", pattern = 'version = "{version}"' }]
packages = ["extra"]
"""
BACKEND = f"""\
import os
from flit_core import buildapi
from flit_core.buildapi import *

def build_wheel(folder, *arguments, **options):
    pure = buildapi.build_wheel(folder)
    native = pure.replace("py3-none-any", "{UNREPAIRED}")
    os.rename(os.path.join(folder, pure), os.path.join(folder, native))
    return native
"""


@pytest.fixture
def dist(repo):
    return repo.path / ".git/rlrelease/ship/0.6.1/dist"


@pytest.fixture
def given(tmp_path):
    return tmp_path / "wheels"


@pytest.fixture
def native(repo, wheelhouse, index):
    """A project whose wheel has a platform tag that PyPI refuses, as an extension's does."""
    files = package()
    files["pyproject.toml"] = files["pyproject.toml"].replace('"flit_core.buildapi"', '"backend"\nbackend-path = ["."]')
    files["pyproject.toml"] += '[tool.flit.sdist]\ninclude = ["backend.py"]\n'
    repo.commit("Start", {**files, "backend.py": BACKEND})
    repo.git("tag", "v0.6.0")
    repo.commit("[BugFix] First fix (#11)", {"a.txt": "fixed\n"})
    return repo


def foreign(folder, tag, files=ANSWER):
    return wheel(folder, version="0.6.1", tag=tag, files=files)


def prepare(repo, *arguments):
    """Ship as far as the question, which there is no terminal for."""
    result = repo.release(*SHIP, *arguments, code=2)
    assert "Pass --yes" in result.err
    return result


@linux
def test_given_wheels_replace_the_unrepaired_one_and_the_report_names_what_was_not_imported(native, index, given):
    portable, windows = foreign(given / "linux", PORTABLE), foreign(given / "windows", WINDOWS)

    report = native.release(*SHIP, "--wheels", given, "--yes", "--json").json

    assert names(index) == [portable.name, windows.name, SDIST]
    assert (index / portable.name).read_bytes() == portable.read_bytes()
    [detail] = [step["detail"] for step in report["steps"] if step["name"] == "verify"]
    assert detail == f"installed and imported 1 wheel; checked, but cannot be imported here: {windows.name}"


@linux
@pytest.mark.parametrize("keep_ours", [True, False])
def test_repairing_the_wheel_as_the_message_says_leads_to_a_release(native, index, dist, keep_ours):
    refused = native.release(*SHIP, "--yes", code=1)
    assert f"`auditwheel repair` on it with `--wheel-dir {dist}`" in refused.out
    if not keep_ours:
        (dist / f"demo-0.6.1-{UNREPAIRED}.whl").unlink()
    repaired = foreign(dist, PORTABLE)

    native.release(*SHIP, "--yes")

    assert names(index) == names(dist) == [repaired.name, SDIST]


@linux
def test_a_wheel_command_runs_in_a_clean_export_and_its_wheels_are_published(native, index):
    command = (
        'test -f a.txt; test ! -e untracked; tar tzf "$RLRELEASE_SDIST" demo-0.6.1/backend.py\n'
        f'mv "$RLRELEASE_WHEEL" "$RLRELEASE_OUT/demo-0.6.1-{PORTABLE}.whl"'
    )
    native.write({"untracked": "", "rlrelease.toml": f"[build]\nwheel-command = {json.dumps(command)}\n"})

    native.release(*SHIP, "--yes")

    assert names(index) == [f"demo-0.6.1-{PORTABLE}.whl", SDIST]


@pytest.mark.parametrize("name", ["py2.py3-none-any", "py3-none-any"], ids=["added", "replaced"])
def test_a_file_that_came_after_verify_is_verified_and_survives_failing(demo, index, dist, name):
    prepare(demo)
    broken = foreign(dist, name, BROKEN)
    before = broken.read_bytes()

    for _ in range(2):
        failed = demo.release(*SHIP, "--yes", code=1)
        assert "broken build" in failed.out
        assert f"Replace or remove {broken}" in failed.out
    assert (names(index), broken.read_bytes()) == ([], before)

    broken.unlink()
    demo.release(*SHIP, "--yes")
    assert names(index) == FILES


def test_what_is_removed_stays_out_and_the_folder_of_wheels_is_remembered(demo, index, dist, given):
    unwanted, wanted = foreign(given, "py3-none-win32"), foreign(given, WINDOWS)
    prepare(demo, "--wheels", given)
    (dist / SDIST).unlink()
    (dist / unwanted.name).unlink()
    assert f"{SDIST} was removed" in prepare(demo, "--wheels", given).err

    report = demo.release(*SHIP, "--yes", "--json").json

    assert statuses(report)["verify"] == "present"
    assert names(index) == [PURE, wanted.name]
    assert unwanted.exists()


def test_a_deleted_dist_folder_is_filled_again_without_a_build(demo, dist, given):
    foreign(given, WINDOWS)
    prepare(demo, "--wheels", given)
    shutil.rmtree(dist)

    assert "Building" not in prepare(demo).err
    assert names(dist) == FILES


def test_files_from_before_a_new_pick_are_refused_and_kept_until_they_are_renewed(demo, index, dist, given):
    seen = foreign(given, WINDOWS)
    prepare(demo, "--wheels", given)
    unseen = foreign(dist, "py3-none-win32")
    (dist / "notes.txt").write_text("mine")
    again = (*SHIP, "--pick", "12", "--yes")

    for _ in range(2):
        refused = demo.release(*again, code=1).out
        assert f"{seen} dates from" in refused
        assert f"{unseen} dates from" in refused
    assert names(index) == []

    foreign(given, WINDOWS, {**ANSWER, "demo/rebuilt.py": ""})
    os.utime(unseen)
    assert "with the bytes that it had for an earlier commit" in demo.release(*again).err
    assert names(index) == [PURE, unseen.name, seen.name, SDIST]
    assert (dist / "notes.txt").read_text() == "mine"


def test_wheels_of_a_branch_that_was_bumped_before_a_new_pick_are_refused(demo, given):
    demo.git("checkout", "-qb", "release/0.6.1", "v0.6.0")
    demo.release("bump", "0.6.1", "--commit")
    demo.git("checkout", "-q", "main")
    early = foreign(given, WINDOWS)

    assert f"{early} dates from" in demo.release(*SHIP, "--wheels", given, "--yes", code=1).out


def test_a_wheel_with_the_sources_of_another_commit_is_refused_at_first_sight(demo, given):
    old = foreign(given, WINDOWS, {**ANSWER, "demo/answer.py": "ANSWER = 41\r\n"})
    assert f"{old} holds demo/answer.py as another commit has it" in demo.release(*SHIP, "--wheels", given, code=1).out

    foreign(given, WINDOWS, {**ANSWER, "demo/answer.py": "load_libraries()\nANSWER = 42\n"})
    assert "differs from the commit in demo/answer.py" in prepare(demo, "--wheels", given).err


def test_a_folder_that_build_wrote_for_another_commit_is_refused(demo, given):
    distributions.write_record(given, demo.sha("main"), [distributions.Distribution.at(foreign(given, WINDOWS))])

    assert f"was built from {demo.sha('main'):.12}" in demo.release(*SHIP, "--wheels", given, code=1).out


def test_given_files_of_another_version_or_package_are_refused(demo, index, given):
    older, stranger = wheel(given, tag=WINDOWS), wheel(given, "stranger", "0.6.1")

    refused = demo.release(*SHIP, "--wheels", given, "--yes", code=1).out

    assert f"{older} is of version 0.6.0" in refused
    assert f"{stranger} is of stranger" in refused
    assert names(index) == []
    demo.release(*SHIP, "--yes")
    assert names(index) == FILES


def test_two_given_files_of_one_name_must_be_the_same(demo, given):
    foreign(given / "a", WINDOWS)
    foreign(given / "b", WINDOWS, BROKEN)

    assert "only one can be published" in demo.release(*SHIP, "--wheels", given, code=1).out


def test_a_missing_or_empty_folder_changes_nothing(demo, given):
    before = demo.state()
    assert "is not a folder" in demo.release(*SHIP, "--wheels", given, code=2).err
    given.mkdir()
    assert "holds no wheel or sdist" in demo.release(*SHIP, "--wheels", given, code=2).err
    assert demo.state() == before


def test_a_package_whose_sdist_and_wheel_are_given_is_not_built(demo, index, given):
    prepare(demo)
    demo.release("build", "--rev", "release/0.6.1", "--out", given)
    shutil.rmtree(demo.path / ".git/rlrelease/ship")

    assert "Building" not in demo.release(*SHIP, "--wheels", given, "--yes").err
    assert names(index) == FILES


def test_a_file_that_comes_between_verify_and_the_upload_stops_it(demo, index, dist, monkeypatch):
    verify = Artifacts.verify

    def verify_then_add(artifacts):
        outcome = verify(artifacts)
        foreign(dist, WINDOWS)
        return outcome

    monkeypatch.setattr(Artifacts, "verify", verify_then_add)

    assert "changed since they were verified" in demo.release(*SHIP, "--yes", code=1).out
    assert names(index) == []


def test_a_build_that_an_earlier_version_left_is_kept_and_verified_again(demo, index, dist):
    prepare(demo)
    commit = demo.sha("release/0.6.1")
    shutil.rmtree(dist.parent)
    built = [foreign(dist, "py3-none-any")]
    building.deliver([distributions.Distribution.at(path) for path in built], commit, dist)
    stamp = {"recipe": json.dumps([commit, None]), "verified": True, "format": 1}
    (dist.parent / "built.json").write_text(json.dumps(stamp))
    before = built[0].read_bytes()

    assert statuses(demo.release(*SHIP, "--yes", "--json").json)["verify"] == "done"
    assert (index / PURE).read_bytes() == before


def test_a_release_of_two_versions_leaves_a_third_package_to_the_index(repo, wheelhouse, index, given, monkeypatch):
    app = package("app", "1.4.0", folder="app", requires=["core", "extra==3.0"], code="import core, extra\n")
    others = {**package("core", "0.9b0", folder="core"), **package("extra", "3.0", folder="extra")}
    repo.commit("Start", {**app, **others, "rlrelease.toml": GROUPS})
    repo.git("tag", "v1.4.0")
    wheel(given, "extra", "3.0")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{wheelhouse.as_uri()} {given.as_uri()}")

    repo.release("ship", "1.4.1", "--also", "core=0.9b1", "--yes")

    stems = ["app-1.4.1", "core-0.9b1"]
    assert names(index) == [f"{stem}{ending}" for stem in stems for ending in ("-py3-none-any.whl", ".tar.gz")]
