import datetime
import tomllib

import pytest

from tools.release.errors import ReleaseError
from tools.release.project import Project
from tools.release.versioning import bump, groups


def files(main, core):
    return {
        "pyproject.toml": f'[project]\nname = "demo"\nversion = "{main}"\ndependencies = ["demo-core=={core}"]\n',
        "demo/check.py": f'_NEEDED_DEMO_CORE_VERSION = "{core}"\n',
        "core/pyproject.toml": '[project]\nname = "demo-core"\ndynamic = ["version"]\n',
        "core/Cargo.toml": f'[package]\nname = "demo-core"\nversion = "{core}"\n',
        "core/Cargo.lock": f'[[package]]\nname = "demo-core"\nversion = "{core}"\n',
    }


def assert_files(repo, expected):
    assert {path: (repo.path / path).read_text() for path in expected} == expected


@pytest.fixture
def project(repo):
    repo.commit("Start", files("2.13.3", "2.46.3"))
    repo.git("tag", "v2.13.3")
    repo.git("tag", "core-v2.46.3")
    return repo


def test_without_settings_a_pin_follows_the_package_that_it_names(project):
    project.release("bump", "--check")
    project.release("bump", "patch")
    assert_files(project, files("2.13.4", "2.46.3"))
    assert "init" in project.release("bump", "patch", "--also", "2.46.4", code=2).err


def test_init_finds_a_group_and_bump_sets_it(project):
    project.release("init")
    group = tomllib.loads((project.path / "rlrelease.toml").read_text())["version"]["groups"]["core"]
    assert (group["tag"], group["packages"]) == ("core-v{version}", ["core"])
    assert not project.release("init", "--json").json["changed"]

    project.release("bump", "2.13.4", "--also", "2.46.4")
    assert_files(project, files("2.13.4", "2.46.4"))
    project.release("bump", "patch")
    assert_files(project, files("2.13.5", "2.46.4"))
    project.release("bump", "2.13.5", "--also", "core=minor", "--commit")
    assert project.git("status", "--porcelain") == "?? rlrelease.toml"
    assert_files(project, files("2.13.5", "2.47.0"))


def test_a_stale_site_of_a_group_is_named_with_the_bump_that_mends_it(project):
    project.release("init")
    project.write({"demo/check.py": files("", "2.46.2")["demo/check.py"]})
    assert "bump 2.13.3 --also core=2.46.3" in project.release("bump", "--check", code=1).out
    assert project.release("bump", "--check", "--json", code=1).json["stale"] == [
        {"path": "demo/check.py", "line": 1, "found": "2.46.2", "group": "core"}
    ]


def test_a_commit_is_bumped_by_the_checkouts_groups_and_its_message_names_them(project):
    project.release("init")
    lines = (project.path / "rlrelease.toml").read_text().splitlines()
    others = [line for line in lines if not line.startswith("commit-message")]
    message = 'commit-message = "Release {version} with core {core.version}"'
    project.write({"rlrelease.toml": "\n".join([message, *others])})
    opened = Project.open(project.path)

    plan = bump.plan_commit(opened, "HEAD", "2.13.4", also=groups.resolve(opened, "HEAD", ["2.46.4"]))

    assert plan.bump.message == "Release 2.13.4 with core 2.46.4"
    assert groups.versions_at(opened, bump.write_commit(opened.repo, plan)) == {"core": "2.46.4"}


def test_packages_that_share_a_version_are_one_group_with_the_lines_that_releases_change(repo):
    def monorepo(stable, beta):
        package = '[project]\nname = "{}"\nversion = "{}"\ndependencies = [{}]\n'
        return {
            "versions.ini": f"[stable]\nversion={stable}\n[prerelease]\nversion={beta}\n",
            "api/pyproject.toml": package.format("kit-api", stable, ""),
            "proto/pyproject.toml": package.format("kit-proto", stable, '"kit-api ~= 1.0"'),
            "sdk/pyproject.toml": package.format("kit-sdk", stable, f'"kit-names == {beta}"'),
            "names/pyproject.toml": package.format("kit-names", beta, f'"kit-api == {stable}"'),
            "shim/pyproject.toml": package.format("kit-shim", beta, ""),
        }

    for stable, beta in (("1.7.0", "0.28b0"), ("1.8.0", "0.29b0"), ("1.9.0", "0.30b0")):
        repo.commit(f"Release {stable}", monorepo(stable, beta))
        repo.git("tag", f"v{stable}")
    assert repo.release("init", "--json").json["group_versions"] == {"prerelease": "0.30b0"}
    repo.release("bump", "1.9.1", "--also", "0.30b1")
    assert_files(repo, monorepo("1.9.1", "0.30b1"))


def test_a_release_date_belongs_to_the_main_version_alone(repo):
    for patch in (1, 2, 3):
        day = datetime.date.today() - datetime.timedelta(10 - patch)
        citation = {"CITATION.cff": f"version: 2.13.{patch}\ndate-released: {day}\n"}
        repo.commit(f"Release 2.13.{patch}", files(f"2.13.{patch}", f"2.46.{patch}") | citation)
        repo.git("tag", f"v2.13.{patch}")
    setup = repo.release("init", "--json").json
    assert "^date-released: {date}" in [site["pattern"] for site in setup["sites"]]
    assert "CITATION.cff" not in [site["path"] for site in setup["groups"]["core"]["sites"]]


CURRENT = {"core": "2.46.3", "beta": "0.60b0", "cli": "0.4.1.dev0"}


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("2.46.4", {"core": "2.46.4"}),
        ("2.46.3", {"core": "2.46.3"}),
        ("v3.0.0", {"core": "3.0.0"}),
        ("0.60b1", {"beta": "0.60b1"}),
        ("0.61b0", {"beta": "0.61b0"}),
        ("0.4.1", {"cli": "0.4.1"}),
        ("cli=7.0", {"cli": "7.0"}),
        ("core=patch", {"core": "2.46.4"}),
    ],
)
def test_also_means_the_group_that_the_number_continues(request_, expected):
    assert groups.assign(CURRENT, [request_]) == expected


@pytest.mark.parametrize("requests", [["9.9.9"], ["2.45.0"], ["1.0.0"], ["patch"], ["nobody=1.0"]])
def test_an_also_that_is_not_plain_names_the_groups(requests):
    with pytest.raises(ReleaseError, match=r"core \(at 2.46.3\), beta"):
        groups.assign(CURRENT, requests)


@pytest.mark.parametrize(
    ("group", "also", "message"),
    [
        ('core]\nsites = [{ path = "CORE" }]', "core=1.0", "lower than the version of the group core"),
        ('core]\nsites = [{ path = "CORE" }]', "core=banana", "'banana' is not a version"),
        ("core]\nsites = []", "2.1", "group core has no sites"),
        ('core]\nsites = [{ path = "GONE" }]', "2.1", "GONE does not exist"),
        ('core]\nsites = [{ path = "VERSION" }]', "2.1", "both the main version and the group core"),
        ('core]\nsites = [{ path = "CORE" }]\ntag = "core"', "2.1", "version.groups.core.tag"),
        ('core]\nsites = [{ path = "CORE" }]\ntag = "c{verison}"', "2.1", "{verison}"),
        ('core]\nsites = [{ path = "CORE" }]\npackages = ["gone"]', "2.1", "gone"),
        ('core]\nsites = [{ path = "CORE", when = "release" }]', "2.1", "holds only releases"),
        ('"a.b"]\nsites = [{ path = "CORE" }]', "2.1", "'a.b' cannot name a group"),
    ],
)
def test_a_group_that_makes_no_sense_is_named_and_nothing_changes(repo, group, also, message):
    settings = f'[version]\nsites = [{{ path = "VERSION" }}]\n[version.groups.{group}\n'
    repo.commit("Start", {"rlrelease.toml": settings, "VERSION": "1.0\n", "CORE": "2.0\n"})
    assert message in repo.release("bump", "1.1", "--also", also, code=2).err
    assert repo.git("status", "--porcelain") == ""
