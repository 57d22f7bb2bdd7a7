"""Histories of projects with habits of their own, written as their maintainers would."""

import tomllib
from datetime import date

TODAY = date.today().isoformat()


def release(repo, version, *, tag="v{}", message="Release {}", files=None):
    repo.commit(message.format(version), {"version.txt": f"{version}\n", **(files or {})})
    repo.git("tag", tag.format(version))


def fix(repo, name, title=None):
    return repo.commit(title or f"Fix {name}", {f"{name}.txt": "fixed\n"})


def switch(repo, branch, start=None):
    repo.git("switch", "-q", *(["-c", branch, start] if start else [branch]))


def merge_keeping_version(repo, branch, message=None):
    """Merge into the branch that is checked out, which keeps its own version."""
    repo.git("merge", "-q", "--no-ff", "-X", "ours", "-m", message or f"Merge branch '{branch}'", branch)


def with_series_branch(repo, branch="1.0.x"):
    """1.0.0 is out. A fix waits on its branch, and the trunk has a feature."""
    repo.commit("Start", {"a.txt": "bug\n", "version.txt": "0.9.0\n"})
    release(repo, "1.0.0")
    switch(repo, branch, "v1.0.0")
    repo.commit("Fix the bug (#2)", {"a.txt": "fixed\n"})
    switch(repo, "main")
    repo.commit("Add a feature (#3)", {"feature.txt": "new\n"})
    return repo


def settle(repo, text):
    """Give the checkout these settings, which no commit will hold."""
    repo.write({"rlrelease.toml": text, ".git/info/exclude": "rlrelease.toml\n"})


def learned(repo):
    repo.release("init")
    repo.write({".git/info/exclude": "rlrelease.toml\n"})
    return tomllib.loads((repo.path / "rlrelease.toml").read_text())


def until_bump(repo, version, *flags):
    return repo.release("ship", version, "--until", "bump", "--json", *flags).json


def files_of(repo, revision):
    return repo.git("ls-tree", "-r", "--name-only", revision).split("\n")
