import subprocess
import sys
import zipfile

import pytest

from tests.support.projects import package, wheel
from tools.release.publishing import environments
from tools.release.publishing.commands import CommandFailed
from tools.release.publishing.local_index import local_index

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("wheelhouse")]


@pytest.fixture
def shared(repo):
    """The site-packages of an empty environment, which the settings name as the shared dependencies."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / "env"], check=True)
    repo.write({"rlrelease.toml": "[build]\npython = 'env/bin/python'\n"})
    return next(repo.path.glob("env/lib/*/site-packages"))


def problems(repo, dist):
    return "\n".join(problem["message"] for problem in repo.release("verify", dist, "--json", code=1).json["problems"])


def test_built_packages_are_imported_over_what_is_installed(repo, dist):
    core = package("core", folder="core", requires=["click>=8", "absent; python_version < '3'"], code="import click\n")
    repo.commit("Start", {**core, **package("app", folder="app", requires=["core==0.6.0"], code="import core\n")})
    repo.git("tag", "v0.6.0")
    repo.release("build", "--out", dist)
    wheel(dist, "core", tag="cp27-cp27m-win32")

    report = repo.release("verify", dist, "--json").json

    assert report["imported"] == {"app-0.6.0-py3-none-any.whl": ["app"], "core-0.6.0-py3-none-any.whl": ["core"]}
    assert report["installed"] == []
    assert [warning["file"] for warning in report["warnings"]] == ["core-0.6.0-cp27-cp27m-win32.whl"]


def test_a_module_that_only_an_editable_install_has_is_missed(repo, dist, shared, monkeypatch):
    repo.write({"src/forgotten.py": ""})
    with zipfile.ZipFile(wheel(repo.path, files={"demo.pth": str(repo.path / "src")})) as editable:
        editable.extractall(shared)
    monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"))
    monkeypatch.chdir(repo.path / "src")
    wheel(dist, files={"demo.py": "import forgotten"})

    assert "No module named 'forgotten'" in problems(repo, dist)


def test_an_import_that_comes_from_elsewhere_proves_nothing(repo, dist, shared):
    (shared / "space").mkdir()
    (shared / "space/__init__.py").touch()
    (shared / "space/demo.py").touch()
    wheel(dist, files={"space/demo.py": ""})

    assert f"space.demo was imported from {shared}" in problems(repo, dist)


def test_only_missing_third_party_requirements_are_installed(repo, dist, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    with zipfile.ZipFile(wheel(tmp_path, "there", requires=["speed; extra == 'fast'", "no; extra == 'x'"])) as there:
        there.extractall(shared)
    wheel(tmp_path / "links", "speed", requires=["demo"])
    wheel(tmp_path / "links", "demo", "99", files={"demo.py": "raise SystemExit('a stranger')"})
    wheel(dist, requires=["there[fast]"], files={"demo.py": "import there, speed"})

    assert repo.release("verify", dist, "--json").json["installed"] == ["speed"]
    assert not (shared / "speed").exists()


def test_our_own_names_never_come_from_an_index(repo, dist, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    repo.commit("Start", package("core", folder="core"))
    wheel(tmp_path / "links", "core")
    wheel(tmp_path / "links", "plugin", requires=["core"])
    wheel(dist, "direct", requires=["core"])
    wheel(dist, "indirect", requires=["plugin"])
    wheel(dist, "pinned", requires=["direct==0.5.0"])
    wheel(dist, "hollow", files={})

    found = problems(repo, dist)

    assert "core is required, but there is no wheel of core" in found
    assert "Installing plugin failed" in found
    assert "direct==0.5.0 is required, but direct is at 0.6.0" in found
    assert "nothing but metadata" in found


def test_versions_must_agree(repo, dist):
    repo.commit("Start")
    repo.git("tag", "v0.6.1")
    built = wheel(dist)
    assert "HEAD is tagged v0.6.1" in problems(repo, dist)

    repo.commit("Bump", package(version="0.6.2"))
    assert "The project's files state 0.6.2" in problems(repo, dist)

    built.rename(dist / "demo-0.6.1-py3-none-any.whl")
    assert "Its metadata says demo 0.6.0" in problems(repo, dist)

    wheel(dist, "other")
    assert "several versions (0.6.0, 0.6.1)" in repo.release("verify", dist, code=1).err


@pytest.mark.parametrize("content", [None, "changed = 1"])
def test_a_file_that_is_missing_or_changed_is_named(repo, dist, content):
    built = wheel(dist, files={"demo/__init__.py": "", "demo/part.py": "original = 1"})
    with zipfile.ZipFile(built) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | {"demo/part.py": content}
    with zipfile.ZipFile(built, "w") as archive:
        for name in (name for name in members if members[name] is not None):
            archive.writestr(name, members[name])

    assert "demo/part.py is not as the wheel's RECORD lists it" in problems(repo, dist)


def test_damaged_files_and_descriptions_are_found(repo, dist):
    wheel(dist, "markup", headers=["Description-Content-Type: text/x-rst"], body="`open\n")
    cut = wheel(dist, "cut")
    cut.write_bytes(cut.read_bytes()[:100])
    (dist / "cut-0.6.0.tar.gz").write_bytes(b"\x1f\x8b")
    with zipfile.ZipFile(wheel(dist, "edited"), "a") as edited:
        edited.writestr("edited/extra.py", "")

    found = problems(repo, dist)

    assert found.count("cannot be read") == 2
    assert "edited/extra.py is not as the wheel's RECORD lists it" in found
    assert "twine's check failed: `long_description` has syntax errors" in found


def test_an_empty_folder_does_not_pass(repo, dist):
    assert "is not a folder" in repo.release("verify", dist, code=2).err
    dist.mkdir()
    assert "holds no wheel or sdist" in repo.release("verify", dist, code=2).err


def test_an_overlay_installs_from_one_index_whatever_pip_is_told(tmp_path, monkeypatch):
    wheel(tmp_path / "index", files={"demo.py": "print('ours')"}, requires=["unobtainable"])
    wheel(tmp_path / "index", version="0.6.0+newer", files={"demo.py": "print('inexact')"})
    wheel(tmp_path / "links", tag=f"py3{sys.version_info.minor}-none-any", files={"demo.py": "print('a stranger')"})
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    monkeypatch.setenv("TWINE_PASSWORD", "pypi-secret")

    with local_index(tmp_path / "index") as index, environments.overlay(ours=["demo"]) as environment:
        environment.install_from_index(index.index_url, {"demo": "0.6.0"})
        assert environment.run('python -c "import click, demo"; echo "[$TWINE_PASSWORD]"') == "ours\n[]\n"
        with pytest.raises(CommandFailed, match="exit status 3"):
            environment.run("exit 3")
    assert not environment.folder.exists()
