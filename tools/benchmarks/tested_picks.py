"""What `pick --adapt --test` says of a project's real backports.

    python -m tools.benchmarks.tested_picks CLONE BRANCH COUNT COMMAND

CLONE is only read. The cases are the newest COUNT backports on BRANCH that name their source's hash, and that change
both a test file and other Python code. Each source is picked onto the commit before its backport. COMMAND runs tests.
"""

import re
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from git import Git

from .picks import Clone, configured, timed

_SOURCE = re.compile(r"cherry picked from commit ([0-9a-f]{7,})|PR #\d+/([0-9a-f]{7,}) backport")


def backports(clone: Clone, branch: str) -> Iterator[tuple[str, str]]:
    """Each backport and its source, newest first."""
    for backport in clone.git("rev-list", "--first-parent", "--no-merges", f"origin/{branch}").split():
        named = _SOURCE.search(clone.git("log", "-1", "--format=%B", backport))
        changed = clone.git("diff", "--name-only", f"{backport}^", backport, "--", "*.py").split("\n")
        tests = [path for path in changed if Path(path).name.startswith("test_")]
        if named and tests and len(tests) < len(changed):
            yield backport, named[1] or named[2]


def main(source: str, branch: str, count: str, command: str) -> None:
    results: Counter[str] = Counter()
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        Git().clone("--quiet", "--shared", source, Path(scratch, "project"))
        clone = configured(Path(scratch, "project"))
        for backport, fix in islice(backports(clone, branch), int(count)):
            answer, took = timed(clone.pick, f"{backport}^", fix, "--adapt", "--dry-run", f"--test={command}")
            [pick] = answer["picks"]
            result = f"{pick['status']}, {pick.get('tested') or 'not tested'}"
            results[result] += 1
            seconds.append(took)
            print(f"{backport:.9} {result}: {pick.get('test_evidence') or pick['subject']}", flush=True)
    for result, times in results.most_common():
        print(f"{result}: {times}")
    print(f"seconds: median {statistics.median(seconds):.1f}, slowest {max(seconds):.1f}")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
