"""Bumping a commit that is not checked out, as `ship` does."""

import pytest

from tools.release.errors import ReleaseError
from tools.release.project import Project
from tools.release.versioning import bump


def edited(repo, revision, version, **options):
    plan = bump.plan_commit(Project.open(repo.path), revision, version, **options)
    return {edit.path: edit.new.decode() for edit in plan.edits}


def test_the_checkouts_settings_serve_a_commit_that_has_none(repo):
    repo.commit("Start", {"VERSION": "1.0\n", "README.md": "Get 1.0\n", "build.sh": "BUILD_VERSION=1.0\n"})
    sites = '{ path = "VERSION" }, { path = "README.md", pattern = "Get {version}" }'
    repo.write({"rlrelease.toml": f"[version]\nsites = [{sites}]\n"})
    assert edited(repo, "HEAD", "1.1") == {"VERSION": "1.1\n", "README.md": "Get 1.1\n"}


def test_an_older_branch_keeps_its_own_sites_but_not_those_left_out_on_purpose(repo):
    left_out = {"build.sh": "BUILD_VERSION=1.0\n"}
    old = repo.commit("Start", {"setup.py": 'setup(name="demo", version="1.0")\n', "README.md": "Get 1.0\n"} | left_out)
    sites = '{ path = "VERSION" }, { path = "README.md", pattern = "Get {version}" }'
    repo.commit("Move", {"setup.py": None, "VERSION": "2.0\n", "rlrelease.toml": f"[version]\nsites = [{sites}]\n"})

    assert set(edited(repo, old, "1.0.1")) == {"setup.py", "README.md"}
    assert "in VERSION" in bump.plan_commit(Project.open(repo.path), old, "1.0.1").bump.warnings[0]


def test_a_site_that_matches_nowhere_is_an_error_even_in_uncommitted_settings(repo):
    repo.commit("Start", {"VERSION": "1.0\n"})
    repo.write({"rlrelease.toml": '[version]\nsites = [{ path = "VERSION" }, { path = "VERISON" }]\n'})
    with pytest.raises(ReleaseError, match="VERISON"):
        edited(repo, "HEAD", "1.1")


@pytest.mark.parametrize("current", ["1.3rc0.dev0", "1.3.0a0", "1.2.1+dev", "1.2.1.post0.dev0"])
def test_a_development_version_gives_way_to_any_version_above_the_last_release(repo, current):
    repo.commit("Release", {"VERSION": "1.2\n"})
    repo.git("tag", "v1.2")
    repo.commit("Back to development", {"VERSION": f"{current}\n"})
    assert edited(repo, "HEAD", "1.2.1") == {"VERSION": "1.2.1\n"}
    with pytest.raises(ReleaseError, match=r"not above the last release, 1\.2"):
        edited(repo, "HEAD", "1.1.9")


@pytest.mark.parametrize("version", ["1.2", "1.4-SNAPSHOT"])
def test_a_refusal_names_no_flag(repo, version):
    repo.commit("Start", {"VERSION": "1.3\n"})
    with pytest.raises(ReleaseError, match=version) as refusal:
        edited(repo, "HEAD", version)
    assert "--" not in str(refusal.value)
    assert edited(repo, "HEAD", version, force=True) == {"VERSION": f"{version}\n"}
