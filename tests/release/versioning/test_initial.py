import tomllib

import pytest

PROJECT = '[project]\nname = "demo"\nversion = "0.6.0"\n'
MANIFEST = {"path": "pyproject.toml", "pattern": '^version = "{version}"', "section": "project"}


@pytest.fixture
def project(repo):
    repo.commit("Start", {"version.txt": "0.6.0\n", "pyproject.toml": PROJECT, "packages/x/pyproject.toml": PROJECT})
    return repo


def text(repo, name="rlrelease.toml"):
    return (repo.path / name).read_bytes().decode()


def test_init_writes_the_sites_and_the_packages_once(project):
    project.release("init", "--dry-run")
    assert project.git("status", "--porcelain") == ""

    project.release("init")
    written = text(project)
    assert tomllib.loads(written) == {
        "format": 1,
        "version": {"sites": [{"path": "version.txt"}, MANIFEST | {"path": "packages/x/pyproject.toml"}, MANIFEST]},
        "build": {"packages": [".", "packages/x"]},
    }
    assert "up to date" in project.release("init").out
    assert text(project) == written


@pytest.mark.parametrize(
    "sites",
    [
        '[version]\nsites = [\n  { path = "version.txt" },  # the source\n]\n',
        '[[version.sites]]\npath = "version.txt"  # the source\n',
        'version.sites = [{ path = "./version.txt" }]  # the source\n',
    ],
)
def test_init_adds_to_edited_settings_and_loses_nothing(project, sites):
    edited = f'# Ours\ntrunk = "main"\n{sites}\n[build]\npackages = ["."]  # x is private\n'.replace("\n", "\r\n")
    project.write({"rlrelease.toml": edited})

    project.release("init")

    keys = tomllib.loads(text(project))
    assert (keys["trunk"], keys["build"], len(keys["version"]["sites"])) == ("main", {"packages": ["."]}, 3)
    for kept in ("# Ours\r\n", "# the source\r\n", "# x is private\r\n"):
        assert kept in text(project)


def test_a_site_that_was_commented_out_stays_out(project):
    project.release("init")
    edited = text(project).replace('{path = "packages', '# {path = "packages')
    project.write({"rlrelease.toml": edited})
    assert project.release("init", "--json").json["added"] == []
    assert "packages/x" not in project.release("bump", "patch").out


def test_settings_in_pyproject_are_extended_there(project):
    project.write({"pyproject.toml": PROJECT + '\n[tool.rlrelease]\ntag-prefix = "demo-"\n\n[tool.ruff]\nfix = true\n'})
    project.release("init")
    assert not (project.path / "rlrelease.toml").exists()
    tools = tomllib.loads(text(project, "pyproject.toml"))["tool"]
    assert (tools["rlrelease"]["tag-prefix"], tools["ruff"]) == ("demo-", {"fix": True})
    assert len(project.release("bump", "patch", "--json").json["changes"]) == 3


def test_a_suggestion_can_be_adopted(project):
    project.commit("Pin", {"requirements.txt": "sister>=0.6.0\nother>=0.6.0\n"})
    site = project.release("init", "--json").json["suggestions"][0]["sites_entry"]
    entry = f'{{ path = "{site["path"]}", pattern = "{site["pattern"]}" }}'
    project.write({"rlrelease.toml": f'[version]\nsites = [{{ path = "version.txt" }}, {entry}]\n'})
    project.release("bump", "patch")
    assert text(project, "requirements.txt") == "sister>=0.6.1\nother>=0.6.0\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[version\n", "not valid TOML"),
        ("[version]\nsite = []\n", "unknown key"),
        ('[version]\nsites = [{ path = "version.txt", pattern = "0.6.0" }]\n', "no placeholder"),
        ('[version]\nsites = [{ path = "version.txt", pattern = "^{series}" }]\n', "only a part"),
        ('[version]\nsites = [{ path = "version.txt", pattern = "{released:yes}" }]\n', "bad {released}"),
        ('[version]\nsites = [{ path = "version.txt", pattern = "{date:%Q}" }]\n', "bad {date}"),
        ('[version]\nsites = [{ path = "version.txt", when = "often" }]\n', "often"),
    ],
)
def test_broken_settings_are_named_and_kept(project, settings, message):
    project.write({"rlrelease.toml": settings})
    assert message in project.release("init", code=2).err
    assert text(project) == settings


def test_init_works_before_the_first_commit(repo):
    repo.write({"pyproject.toml": PROJECT})
    assert repo.release("init", "--json").json["sites"] == [MANIFEST]


def test_a_package_that_came_after_the_list_is_pointed_out(repo):
    manifest = '[project]\nname = "{}"\nversion = "1.0"\n'
    repo.commit("One", {"packages/one/pyproject.toml": manifest.format("one")})
    repo.release("init")
    repo.commit("Two", {"packages/two/pyproject.toml": manifest.format("two")})
    answer = repo.release("init", "--json").json
    assert (answer["packages"], answer["unlisted_packages"]) == (["packages/one"], ["packages/two"])
