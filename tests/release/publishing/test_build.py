import hashlib
import os
import shutil
import tarfile
import zipfile

import pytest
from packaging.version import Version

from tests.support.projects import package, wheel
from tests.support.repos import Repository
from tools.release.errors import Refusal
from tools.release.project import Project
from tools.release.publishing import distributions
from tools.release.publishing.building import build

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("wheelhouse")]

WHEEL = "demo-0.6.0-py3-none-any.whl"
SDIST = "demo-0.6.0.tar.gz"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if ".dist-info/" not in name}


def hashes(folder):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}


def test_a_commit_gives_the_same_bytes_at_any_time_umask_and_place(repo, dist, tmp_path, monkeypatch):
    files = package(backend="setuptools")
    if shutil.which("cc"):
        files["fast.c"] = "const char *where = __FILE__;\n"
        files["setup.py"] = "from setuptools import *\nsetup(ext_modules=[Extension('fast', ['fast.c'])])\n"
    repo.commit("Start", files)
    repo.release("build", "--out", dist)

    clone = repo.clone(tmp_path / "some where" / "élse", "--depth=1")
    clone.git("config", "--global", "core.autocrlf", "true")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1234567890")
    umask = os.umask(0o077)
    try:
        clone.release("build")
    finally:
        os.umask(umask)

    assert hashes(clone.path / "dist") == hashes(dist)
    with tarfile.open(dist / SDIST) as sdist:
        assert {(member.uname, member.mtime) for member in sdist} == {("", int(repo.git("log", "--format=%ct")))}


def test_only_what_the_commit_holds_is_built(repo, dist):
    first = repo.commit("Start", {**package(), "src/demo/old.py": ""})
    repo.commit("Delete a module", {"src/demo/old.py": None})
    repo.write({"src/demo/untracked.py": "", "src/demo/__init__.py": "edited"})
    before = repo.state()

    assert repo.release("build", "--out", dist, "--rev", "HEAD^", "--json").json["commit"] == first
    assert "demo/old.py" in contents(dist / WHEEL)

    assert "uncommitted changes" in repo.release("build", "--out", dist).err
    assert contents(dist / WHEEL) == {"demo/__init__.py": b'__version__ = "0.6.0"\n'}
    assert repo.state() == before


def test_other_files_in_the_folder_are_kept_and_never_chosen(repo, dist):
    repo.commit("Start", {**package(folder="a"), **package("gone", folder="b")})
    wheel(dist, version="0.5.0")
    (dist / "notes.tar.gz").write_text("mine")
    repo.release("build", "--out", dist)
    repo.commit("Drop a package", {"b/pyproject.toml": None})

    repo.release("build", "--out", dist)

    selection = distributions.select(dist)
    assert [file.path.name for file in selection.files] == [WHEEL, SDIST]
    assert selection.left_out == ("demo-0.5.0-py3-none-any.whl", "notes.tar.gz")


def test_a_file_of_another_version_that_came_after_the_build_needs_a_choice(dist):
    distributions.write_record(dist, "0" * 40, [distributions.Distribution.at(wheel(dist))])
    os.utime(dist / distributions.RECORD_NAME, (0, 0))
    wheel(dist, version="0.6.1")
    with pytest.raises(Refusal, match="several versions"):
        distributions.select(dist)


def test_an_older_commit_builds_the_packages_that_it_had(repo):
    repo.commit("Start", package(folder="a"))
    repo.commit("List it", {"rlrelease.toml": "[build]\npackages = ['./a/']\n", **package("new", folder="b")})
    repo.commit("List both", {"rlrelease.toml": "[build]\npackages = ['a', 'b']\n"})
    plans = [repo.release("build", "--rev", f"HEAD~{back}", "--dry-run", "--json").json for back in (2, 1, 0)]
    assert [plan["packages"] for plan in plans] == [["a"], ["a"], ["a", "b"]]


def test_submodules_large_files_and_export_ignored_files_are_built(repo, dist, tmp_path):
    library = Repository.create(tmp_path / "library")
    library.commit("Start", {"table.txt": "pinned"})
    oid = hashlib.sha256(b"weights").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 7\n"
    repo.write({**package(), "src/demo/w.bin": pointer, ".gitattributes": "*.py export-ignore\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.path.as_uri(), "src/demo/lib")
    repo.commit("Start")
    Repository(repo.path / "src/demo/lib").commit("Move on", {"table.txt": "newer"})

    assert "git submodule update --init" in repo.clone(tmp_path / "plain").release("build", code=2).err
    assert "git lfs fetch" in repo.release("build", code=2).err
    repo.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "weights"})
    repo.release("build", "--out", dist)

    built = contents(dist / WHEEL)
    assert (built["demo/lib/table.txt"], built["demo/w.bin"]) == (b"pinned", b"weights")
    assert set(built) == {"demo/__init__.py", "demo/lib/table.txt", "demo/w.bin"}


def test_a_version_from_git_is_that_of_the_coming_tag(repo, dist):
    pyproject = """
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "demo"
dynamic = ["version"]
[tool.hatch.version]
source = "vcs"
"""
    repo.commit("Start", {**package(), "pyproject.toml": pyproject})
    repo.git("tag", "-a", "-m", "Candidate", "v0.7.0rc1")

    result = build(Project.open(repo.path), "HEAD", dist, version=Version("0.7.0"))

    assert [file.version for file in result.files] == ["0.7.0", "0.7.0"]
    assert repo.git("tag") == "v0.7.0rc1"


def test_files_of_another_version_than_the_release_are_not_delivered(repo, dist):
    repo.commit("Start", package())
    with pytest.raises(Refusal, match=r"made demo-0.6.0.tar.gz, but the release is 0.6.1"):
        build(Project.open(repo.path), "HEAD", dist, version=Version("0.6.1"))
    assert not dist.exists()


def test_a_build_requirement_of_our_own_is_built_first(repo, dist):
    files = {**package(folder="a"), **package("helper", folder="z")}
    files["a/pyproject.toml"] = files["a/pyproject.toml"].replace('["flit_core"]', '["flit_core", "helper"]')
    repo.commit("Start", files)
    assert repo.release("build", "--out", dist, "--json").json["packages"] == ["z", "a"]


def test_an_unisolated_build_uses_what_is_installed(repo, dist):
    files = {**package(), "rlrelease.toml": "[build]\nisolated = false\n"}
    files["pyproject.toml"] = files["pyproject.toml"].replace('["flit_core"]', '["flit_core", "click"]')
    repo.commit("Start", files)
    repo.release("build", "--out", dist)
    assert (dist / WHEEL).exists()


def test_a_failed_build_shows_why_and_writes_nothing(repo, dist):
    repo.commit("Start", {**package(folder="a"), "b/pyproject.toml": package("lost")["pyproject.toml"]})
    error = repo.release("build", "--out", dist, code=2).err
    assert "Building the sdist of lost failed" in error
    assert "No file/folder found for module lost" in error
    assert not dist.exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"README.md": ""}, "Found no Python package"),
        ({"pyproject.toml": "\ufeff[project]\nname = 'a'\n"}, "no byte-order mark"),
        ({"pyproject.toml": "[project]\nname =\n"}, "pyproject.toml is not valid TOML"),
        ({"pyproject.toml": "[project]\nname = 'a'\n[build-system]\nrequires = ['>']\n"}, "bad name or [build-system]"),
        ({"rlrelease.toml": "[build]\npackages = ['nowhere']\n"}, "no pyproject.toml or setup.py in nowhere"),
        ({"rlrelease.toml": "[build]\npackages = ['../other']\n"}, "outside the repository"),
        ({**package(), "rlrelease.toml": "[build]\npython = 'no/python'\n"}, "Cannot find the interpreter"),
    ],
)
def test_bad_projects_get_a_message(repo, files, message):
    repo.commit("Start", files)
    assert message in repo.release("build", code=2).err


def test_a_dry_run_builds_nothing(repo, dist):
    repo.commit("Start", package())
    assert repo.release("build", "--out", dist, "--dry-run", "--json").json["packages"] == ["."]
    assert not dist.exists()


def test_two_builds_into_one_folder_share_no_unfinished_file(tmp_path, monkeypatch):
    file, out = distributions.Distribution.at(wheel(tmp_path / "built")), tmp_path / "dist"
    copy = shutil.copyfile

    def copy_and_be_overtaken(source, target):
        copy(source, target)
        monkeypatch.setattr(shutil, "copyfile", copy)
        distributions.copy(file, out)

    monkeypatch.setattr(shutil, "copyfile", copy_and_be_overtaken)
    distributions.copy(file, out)

    assert {path.name: distributions.digest(path) for path in out.iterdir()} == {file.path.name: file.sha256}
