"""`build --nightly`."""

import zipfile

import pytest

from tests.support.projects import package, wheel
from tools.release.publishing import checks
from tools.release.publishing.distributions import Distribution
from tools.release.publishing.renaming import Renamed, rename_wheel

from .stories import names

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("wheelhouse")]

FROM_TAGS = """\
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "demo"
dynamic = ["version"]
[tool.hatch.version]
source = "vcs"
"""
GROUPS = """\
[version]
sites = [{ path = "app/pyproject.toml", pattern = 'version = "{version}"' }]
[version.groups.core]
sites = [{ path = "core/pyproject.toml", pattern = 'version = "{version}"' }]
"""


@pytest.fixture(autouse=True)
def fifth_of_march(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1741132800")


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


def test_a_nightly_is_built_verified_and_published_with_the_repository_untouched(repo, dist, index):
    code = "import core\nassert core.__version__ == __version__ == '2025.3.5'\n"
    app = package("app", folder="app", requires=["core[fast]>=0.5,<0.7; python_version > '3'", "click"], code=code)
    repo.commit("Start", {**app, **package("core", folder="core")})
    repo.git("tag", "v0.6.0")
    before = repo.state()

    built = repo.release("build", "--nightly", "--out", dist, "--json").json
    verified = repo.release("verify", dist, "--json").json
    repo.release("publish", dist)

    wheels = ["app_nightly-2025.3.5-py3-none-any.whl", "core_nightly-2025.3.5-py3-none-any.whl"]
    assert names(index) == wheels
    assert verified["imported"] == {wheels[0]: ["app"], wheels[1]: ["core"]}
    required = sorted(map(str, checks.requirements(Distribution.at(dist / wheels[0]))))
    assert required == ["click", 'core-nightly[fast]==2025.3.5; python_version > "3"']
    assert (repo.state(), built["commit"]) == (before, repo.sha("HEAD"))


def test_groups_keep_their_own_versions_in_a_build_and_are_dated_in_a_nightly(repo, dist, index):
    app = package("app", "1.4.0", folder="app", requires=["core==0.9b1"], code="import core\n")
    repo.commit("Start", {**app, **package("core", "0.9b1", folder="core"), "rlrelease.toml": GROUPS})
    repo.git("tag", "v1.4.0")

    repo.release("build", "--out", dist)
    assert len(repo.release("verify", dist, "--json").json["imported"]) == 2
    repo.release("publish", dist)
    assert len(names(index)) == 4

    repo.release("build", "--nightly", "--name", "{name}", "--out", dist)
    imported = repo.release("verify", dist, "--json").json["imported"]
    assert [name.partition("-py")[0] for name in imported] == ["app-1.5.0.dev20250305", "core-0.10.0.dev20250305"]


def test_a_second_nightly_of_the_day_has_the_same_bytes(repo, dist, monkeypatch):
    repo.commit("Start", package())
    first = repo.release("build", "--nightly", "--name", "demo.edge", "--out", dist, "--json").json["files"]
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2031-01-01T00:00:00Z")

    assert repo.release("build", "--nightly", "--name", "demo.edge", "--out", dist, "--json").json["files"] == first
    assert names(dist) == ["demo_edge-2025.3.5-py3-none-any.whl"]


@pytest.mark.parametrize(
    ("name", "expected"), [("{name}-nightly", "demo_nightly-2025.3.5"), ("demo", "demo-0.7.0.dev20250305")]
)
def test_a_version_from_tags(repo, dist, name, expected):
    repo.commit("Start", {"pyproject.toml": FROM_TAGS, "src/demo/__init__.py": ""})
    repo.git("tag", "v0.6.0")

    repo.release("build", "--nightly", "--name", name, "--out", dist)

    assert [file.partition("-py")[0] for file in names(dist)] == [expected]
    assert repo.git("tag") == "v0.6.0"


@pytest.mark.parametrize(("stated", "expected"), [("0.6.0", "0.7.0"), ("0.6.1", "0.6.1"), ("0.8.0.dev0", "0.8.0")])
def test_under_its_own_name_a_nightly_previews_the_coming_version(repo, stated, expected):
    repo.commit("Start", package())
    repo.git("tag", "v0.6.0")
    repo.commit("Go on", {**package(version=stated), "a.txt": ""})

    assert f"{expected}.dev20250305" in repo.release("build", "--nightly", "--name", "{name}", "--dry-run").err
    assert not (repo.path / "dist").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--name", "edge"], "Add --nightly"),
        (["--nightly", "--name", "edge"], "Several packages cannot all be called edge"),
        (["--nightly", "--name", "../{name}"], "cannot name a package"),
        (["--nightly", "--name", ""], "cannot name a package"),
    ],
)
def test_a_bad_name_gets_a_message(repo, arguments, message):
    repo.commit("Start", {**package("app", folder="app"), **package("core", folder="core")})

    assert message in repo.release("build", *arguments, code=2).err


def test_renaming_moves_the_data_folder_and_leaves_the_description_alone(tmp_path, dist):
    files = {"demo/__init__.py": "", "demo-0.6.0.data/scripts/run": "#!python"}
    old = Distribution.at(wheel(dist, files=files, body="Name: demo\n"))

    new = rename_wheel(old, {"demo": Renamed("demo-edge", "0.6.0")}, tmp_path)

    assert checks.problems(new) == []
    assert checks.metadata(new)["description"] == "Name: demo\n"
    with zipfile.ZipFile(new.path) as archive:
        assert "demo_edge-0.6.0.data/scripts/run" in archive.namelist()
