"""A repository with a few releases behind it, and the settings that are learned from them."""

import datetime
import tomllib

import tomlkit

from tools.release import changelog
from tools.release.git import objects
from tools.release.history.past_releases import past_releases
from tools.release.project import Project
from tools.release.settings import Settings
from tools.release.templates import Values

DAYS = {
    "1.0.0": datetime.date(2024, 1, 9),
    "1.0.1": datetime.date(2024, 3, 22),
    "1.1.0": datetime.date(2024, 6, 3),
    "1.1.1": datetime.date(2024, 8, 14),
}
TODAY = datetime.date(2025, 2, 1)


def commit_release(repo, version, files, day=None):
    """Commit `files` with the version, on that version's day, and tag the commit."""
    moment = f"{day or DAYS[version]}T12:00:00Z"
    repo.write({"VERSION": f"{version}\n", **files})
    repo.git("add", "-A")
    repo.git("commit", "-qm", f"Release {version}", env={"GIT_COMMITTER_DATE": moment})
    repo.git("tag", f"v{version}")


def learned(repo, **options):
    """The `[changelog]` table that history supports, as it reads back from a settings file."""
    project = Project.open(repo.path)
    found = changelog.learn(project, past_releases(project), repo.sha("HEAD"), **options)
    assert all(setting.key[0] == "changelog" and setting.evidence.endswith(".") for setting in found)
    return tomllib.loads(tomlkit.dumps({setting.key[1]: setting.value for setting in found}))


def project_with(repo, table):
    tables = {"changelog": table, "version": {"groups": {"beta": {}}}}
    return Project(Project.open(repo.path).repo, Settings(tables=tables))


def edits(repo, table, version, *, day=TODAY, **values):
    """What a release of HEAD changes. Released again on another day, that must be the end of it."""
    project = project_with(repo, table)
    head = repo.sha("HEAD")
    before = repo.state()
    found = changelog.release_edits(project, head, Values(version, date=day, **values))
    released = objects.write_commit(project.repo, objects.edit_tree(project.repo, head, found), [head], b"Release")
    later = Values(version, date=day + datetime.timedelta(days=40), **values)
    assert changelog.release_edits(project, released.sha, later) == {}
    assert repo.state() == before
    return found
