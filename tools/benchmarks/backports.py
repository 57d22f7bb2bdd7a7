"""How `pick` does on real backports that conflicted: how often `--adapt` agrees with the maintainer, and how fast.

Each CLONE is only read, and is matched with the cases whose commits it has. Every time is a whole process's.
"""

import argparse
import ast
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from git import Git, GitCommandError

from .picks import BRANCH, Clone, configured

Case = tuple[Clone, Any]


@dataclass(frozen=True)
class Run:
    answer: Any
    seconds: float
    seconds_to_first_line: float
    """A conflict is named before the search for a plan starts."""
    cpu_seconds: float
    """Of the command and of git. Other work on the machine changes it less than it does the wall time."""
    megabytes: float
    """The peak of the largest process, which may be git."""


def pick(clone: Clone, case: Any, *flags: str) -> Run:
    clone.git("branch", "--force", "--no-track", BRANCH, case["onto"])
    command = [sys.executable, "-m", "tools.release", "-C", str(clone.folder), "pick", case["source"]]
    command += ["--onto", BRANCH, "--allow-reverted", "--dry-run", "--json", *flags]
    with tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE)
        assert process.stderr is not None
        with process.stderr as messages:
            messages.readline()
            first_line = time.perf_counter() - start
            messages.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return Run(json.load(out), seconds, first_line, usage.ru_utime + usage.ru_stime, megabytes)


class _Plain(ast.NodeTransformer):
    """Drops annotations and docstrings, and gathers imports in no order."""

    def __init__(self) -> None:
        self.imports: set[tuple[object, ...]] = set()

    def visit(self, node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = (getattr(node, "level", 0), getattr(node, "module", None))
            self.imports |= {(*origin, name.name, name.asname) for name in node.names}
            return None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return None
        if isinstance(node, ast.AnnAssign):
            return node.value and self.generic_visit(ast.Assign([node.target], node.value))
        for field in {"annotation", "returns"} & set(node._fields):
            setattr(node, field, None)
        return self.generic_visit(node)


def meaning(clone: Clone, tree: str, path: str) -> object:
    try:
        text = clone.git("cat-file", "blob", f"{tree}:{path}")
    except GitCommandError:
        return None
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            plain, module = _Plain(), ast.parse(text.removeprefix("\ufeff"))
            return ast.dump(plain.visit(module) or module), plain.imports
    return "".join(text.split())


def verdict(clone: Clone, case: Any, answer: Any) -> str:
    if answer["picks"][0]["status"] not in ("adapted", "picked", "empty"):
        return "declined"
    trees = answer["tree"], case["backport"]
    unlike = [path for path in case["files"] if meaning(clone, trees[0], path) != meaning(clone, trees[1], path)]
    if any(path.endswith(".py") and not re.search(r"(^|/)(tests?|testing|docs?|examples)/", path) for path in unlike):
        return "differs in code"
    return "differs" if unlike else "same"


def adapting(cases: list[Case]) -> None:
    runs = [pick(clone, case, "--adapt") for clone, case in cases]
    tally = Counter(verdict(clone, case, run.answer) for (clone, case), run in zip(cases, runs, strict=True))
    print(", ".join(f"{word}: {count} ({count / len(cases):.1%})" for word, count in tally.most_common()))
    report("an adapted pick", [run for run in runs if run.answer["picks"][0]["status"] == "adapted"])


def conflicts(cases: list[Case]) -> None:
    runs = [pick(clone, case) for clone, case in cases]
    runs = [run for run in runs if run.answer["picks"][0]["status"] == "conflict"]
    report("a conflict without --adapt", runs)
    print(f"with a plan: {sum(bool(run.answer['picks'][0]['needs']) for run in runs)}")


def report(what: str, runs: list[Run]) -> None:
    print(f"{what}, {len(runs)} cases", flush=True)
    for measure in ("seconds", "seconds_to_first_line", "cpu_seconds", "megabytes") if runs else ():
        values = [getattr(run, measure) for run in runs]
        print(f"  {measure}: median {statistics.median(values):.2f}, largest {max(values):.2f}", flush=True)


def cases_in(clone: Clone, projects: Any) -> Iterator[Case]:
    for cases in projects.values():
        if "missing" not in clone.git("cat-file", "--batch-check", stdin=cases[0]["backport"]):
            yield from ((clone, case) for case in cases)


def main() -> None:
    measures = {"adapting": adapting, "conflicts": conflicts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", metavar="CLONE")
    parser.add_argument("--cases", type=Path, default=Path(__file__).with_name("backports.json"))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    parser.add_argument("--only", choices=measures)
    args = parser.parse_args()
    projects = json.loads(args.cases.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        cases: list[Case] = []
        for number, source in enumerate(args.clones):
            Git().clone("--quiet", "--shared", source, Path(scratch, str(number)))
            cases += cases_in(configured(Path(scratch, str(number))), projects)
        if not cases:
            parser.error("no clone has the commits of any case")
        for name in [args.only] if args.only else measures:
            measures[name](cases[:: args.every])


if __name__ == "__main__":
    main()
