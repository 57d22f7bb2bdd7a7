"""How often `init` and `ship` make the release commit that a project's maintainers made.

    python -m tools.benchmarks.releases MIRRORS [--only OWNER/NAME]...

MIRRORS holds a clone of each repository in releases.json, at OWNER+NAME/repo. They are only read. Each is rewound to
the moment before a release, and then `init` and `ship VERSION --until bump` run.

A release is reproduced if its branch, tag and parent are the maintainers' and, with dates masked:
  - the files that they deleted are deleted;
  - each of the case's `changelogs` gains 90% of the words that theirs gained, and at most 25% more;
  - every other file gains their lines that hold the version, and no line that theirs did not.
Files that match the case's `free` were written by hand or by other generators, and are not judged.
"""

import argparse
import fnmatch
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from .picks import Clone, configured

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
Changes = dict[str, list[str] | None]
"""The lines that each changed file gains. None for a deleted file."""


class Case(msgspec.Struct):
    repo: str
    version: str
    tag: str
    branch: str
    commit: str
    changelogs: list[str]
    free: list[str] = []
    also: list[str] = []


@dataclass(frozen=True)
class Replay:
    wrong: list[str]
    init_seconds: float
    ship_seconds: float


def rewind(mirror: Path, case: Case, folder: Path) -> Clone:
    """A clone, with a local origin, of the repository as it stood before the release commit."""
    origin = Clone(folder / "origin.git")
    Clone(folder).git("clone", "--quiet", "--bare", "--shared", str(mirror), str(origin.folder))
    moment = int(origin.git("show", "--no-patch", "--format=%ct", case.commit))
    trunk = origin.git("symbolic-ref", "HEAD")
    tips = {
        trunk: origin.git("rev-list", "-1", "--first-parent", f"--before={moment - 1}", trunk),
        f"refs/heads/{case.branch}": origin.git("rev-parse", f"{case.commit}^"),
    }
    later = set(origin.git("for-each-ref", "--format=%(refname)", "--contains", case.commit).split())
    for line in origin.git("for-each-ref", "--format=%(refname) %(creatordate:unix)").splitlines():
        name, _, date = line.partition(" ")
        if not date or int(date) >= moment:
            later.add(name)
    orders = [f"delete {name}\n" for name in later - set(tips)]
    orders += [f"update {name} {tip}\n" for name, tip in tips.items()]
    origin.git("update-ref", "--no-deref", "--stdin", stdin="".join(orders))
    Clone(folder).git("clone", "--quiet", "--shared", "--branch", case.branch, str(origin.folder), "clone")
    return configured(folder / "clone")


def changes(clone: Clone, parent: str, commit: str) -> Changes:
    fields = clone.git("diff", "--no-renames", "--name-status", "-z", parent, commit).split("\0")
    found: Changes = {}
    for status, path in zip(fields[::2], fields[1::2], strict=False):
        found[path] = None
        if status != "D":
            hunks = clone.git("diff", "-U0", parent, commit, "--", path).partition("\n@@")[2]
            found[path] = [_DATE.sub("DATE", line[1:]).strip() for line in hunks.split("\n") if line.startswith("+")]
    return found


def agrees(case: Case, path: str, ours: list[str] | None, theirs: list[str] | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    if path in case.changelogs:
        our_words, their_words = (Counter(re.findall(r"\w+", " ".join(lines))) for lines in (ours, theirs))
        shared = (our_words & their_words).total()
        return shared >= 0.9 * their_words.total() and our_words.total() - shared <= 0.25 * their_words.total()
    with_version = {line for line in theirs if any(version in line for version in (case.version, *case.also))}
    return with_version <= set(ours) <= set(theirs)


def differences(clone: Clone, case: Case, report: dict[str, str]) -> list[str]:
    parent = clone.git("rev-parse", f"{case.commit}^")
    wrong = [f"{key} {report[key]}" for key in ("branch", "tag") if report[key] != getattr(case, key)]
    if clone.git("rev-parse", f"{report['commit']}^") != parent:
        return [*wrong, "another parent"]
    ours, theirs = changes(clone, parent, report["commit"]), changes(clone, parent, case.commit)
    for path in sorted({*ours, *theirs}):
        is_free = any(fnmatch.fnmatch(path, pattern) for pattern in case.free)
        if not is_free and not agrees(case, path, ours.get(path, []), theirs.get(path, [])):
            wrong.append(path)
    return wrong


def timed(clone: Clone, *args: str) -> tuple[subprocess.CompletedProcess[str], float]:
    command = [sys.executable, "-m", "tools.release", "-C", str(clone.folder), *args]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done, time.perf_counter() - start


def replay(mirror: Path, case: Case) -> Replay:
    with tempfile.TemporaryDirectory() as scratch:
        clone = rewind(mirror, case, Path(scratch))
        learned, init_seconds = timed(clone, "init")
        also = [f"--also={version}" for version in case.also]
        shipped, ship_seconds = timed(clone, "ship", case.version, *also, "--until", "bump", "--json")
        errors = [done.stderr.strip()[-200:] for done in (learned, shipped) if done.returncode]
        return Replay(errors or differences(clone, case, json.loads(shipped.stdout)), init_seconds, ship_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mirrors", type=Path)
    parser.add_argument("--only", action="append", metavar="OWNER/NAME")
    options = parser.parse_args()
    cases = msgspec.json.decode(Path(__file__).with_name("releases.json").read_bytes(), type=list[Case])
    chosen = [case for case in cases if not options.only or case.repo in options.only]
    if not chosen:
        parser.error("--only names no repository of releases.json")
    replays = []
    for case in chosen:
        replays.append(replay((options.mirrors / case.repo.replace("/", "+") / "repo").resolve(), case))
        print(f"{case.repo} {case.version}: {'; '.join(replays[-1].wrong[:6]) or 'reproduced'}", flush=True)
    print(f"Reproduced {sum(not one.wrong for one in replays)} of {len(replays)}")
    times = {"init": [one.init_seconds for one in replays], "ship": [one.ship_seconds for one in replays]}
    for name, seconds in times.items():
        print(f"{name}: median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s")


if __name__ == "__main__":
    main()
