"""What the GitHub workflows do with the release tool and rlbench."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import nox

LARGEST_RESULT = 16 << 20
_RELEASE = ("python", "-m", "tools.release")
_RELEASE_TAG = re.compile(r"v[0-9]+(\.[0-9]+)+")
_NO_RESULT = "### ⚠️ The benchmarks did not finish\n\nThere is no result to show. The log of run {run} says why.\n"


def compare(session: nox.Session, *options: str) -> None:
    """The workflows keep stdout as the result, and by default nox would mix the progress into it."""
    base = os.environ.get("BENCH_BASE", "main")
    session.run("rlbench", "compare", base, ".", *options, *session.posargs, stderr=None)


def comment_triage(session: nox.Session) -> None:
    """The comment is the verdict, so a new failure does not fail the session. A comment that is not posted does."""
    [run] = _arguments(session, "RUN_ID")
    for pull in _pulls(session, run):
        report = _answer(session, "triage", "pr", pull, "--comment")
        if report["comment_url"] is None:
            session.error(report["notes"][-1])
        session.log(report["comment_url"])


def comment_benchmarks(session: nox.Session) -> None:
    run, result = _arguments(session, "RUN_ID", "RESULT.json")
    pulls = _pulls(session, run)
    with tempfile.TemporaryDirectory() as folder:
        # A pull request's code wrote the result. Rendering it here keeps its text from being taken as markup.
        comment = Path(folder, "comment.md")
        if (file := Path(result)).is_file() and file.stat().st_size <= LARGEST_RESULT:
            merge = ("python", "-m", "rlbench", "merge", f"--markdown={comment}", "--", result)
            session.run(*merge, success_codes=(0, 1, 2), silent=True)
        if not comment.exists():
            comment.write_text(_NO_RESULT.format(run=run), encoding="utf-8")
        for pull in pulls:
            session.run(*_RELEASE, "comment", pull, str(comment), "--key=benchmarks")


def advance_viable(session: nox.Session) -> None:
    """A trunk that has never passed is CI's failure, and not this session's."""
    advance = _answer(session, "triage", "viable", *session.posargs)
    if "error" in advance:
        session.error(advance["error"])
    for skipped in advance["passed_over"]:
        session.log(f"Passed over {skipped['commit']:.9}. {skipped['reason']}")
    session.log(f"{advance['branch']}: {advance['tip'] or 'no commit has passed yet'}")


def bot(session: nox.Session) -> None:
    session.run(*_RELEASE, "bot", *session.posargs, stderr=None)


def written_workflow(session: nox.Session) -> Path:
    """What `init --workflows` writes for a new repository with one workflow."""
    folder = Path(session.create_tmp(), "adopter").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    (workflows := folder / ".github/workflows").mkdir(parents=True)
    (workflows / "ci.yml").write_text("name: C++ tests\non: pull_request\n", encoding="utf-8")
    _git("init", "--quiet", str(folder))
    session.run(*_RELEASE, "-C", folder, "init", "--workflows", silent=True)
    return workflows / "rlbot.yml"


def ship(session: nox.Session) -> None:
    picks = os.environ.get("PICKS", "").replace(",", " ").split()
    session.run(*_RELEASE, "ship", *(f"--pick={pick}" for pick in picks), *session.posargs, stderr=None)


def baseline() -> str:
    """The highest release, which the next one's gates will compare with. Before the first, the trunk a week ago."""
    tags = _git("tag", "--list", "--sort=-version:refname")
    if release := next(filter(_RELEASE_TAG.fullmatch, tags), None):
        return release
    # A younger repository's first commit has nothing yet to compare with.
    newest = ("rev-list", "--first-parent", "--max-count=1", "HEAD")
    return (_git(*newest, "--before=1.week.ago") or _git(*newest))[0]


def _arguments(session: nox.Session, *names: str) -> list[str]:
    if len(session.posargs) != len(names):
        session.error(f"Usage: nox -s {session.name} -- {' '.join(names)}")
    return session.posargs


def _pulls(session: nox.Session, run: str) -> list[str]:
    if not (numbers := _answer(session, "triage", "find-prs", run)["prs"]):
        session.skip(f"no open pull request has the head that run {run} tested")
    return [str(number) for number in numbers]


def _answer(session: nox.Session, *arguments: str) -> Any:
    """The JSON of a command whose answer may be no."""
    return json.loads(str(session.run(*_RELEASE, *arguments, "--json", success_codes=(0, 1), silent=True, stderr=None)))


def _git(*arguments: str) -> list[str]:
    return subprocess.run(["git", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout.split()
