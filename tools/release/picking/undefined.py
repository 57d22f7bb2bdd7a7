"""A pick can apply cleanly and still use a name that an earlier commit, which the branch lacks, brought in."""

import ast
import warnings
from collections.abc import Iterator

from ..git import diffs, objects
from ..git.repo import Repo
from ..project import Project
from .outcomes import PickPlan

LARGEST_FILE = 5 << 20
"""Larger files are generated, and are not read."""
_SYNTAX = "a syntax error"


def name_warnings(project: Project, plan: PickPlan) -> Iterator[str]:
    """The undefined names and syntax errors that Python files have after the picks and had not before."""
    copies = [pick.commit for pick in plan.picks if pick.is_new and pick.commit]
    if copies:
        yield from new_problems(project.repo, plan.base, copies[-1])


def new_problems(repo: Repo, before: str, after: str) -> Iterator[str]:
    for change in diffs.changes_between(repo, before, after):
        if not change.new or not change.new.endswith(".py"):
            continue
        if found := _problems(change.new, objects.read_file(repo, after, change.new)):
            old = _problems(change.new, objects.read_file(repo, before, change.old)) if change.old else {}
            # A file that this Python could not parse before tells nothing about what is new.
            new = {} if _SYNTAX in old else {text: line for text, line in found.items() if text not in old}
            yield from (f"{change.new}:{line}: the picks leave {text}" for text, line in new.items())


def _problems(path: str, source: bytes | None) -> dict[str, int]:
    """Each problem, and the first line that has it."""
    from pyflakes import checker, messages

    if source is None or len(source) > LARGEST_FILE:
        return {}
    try:
        with warnings.catch_warnings(action="ignore"):
            reports = checker.Checker(ast.parse(source), path).messages
    except (SyntaxError, ValueError, RecursionError) as error:
        return {_SYNTAX: getattr(error, "lineno", None) or 1}
    found: dict[str, int] = {}
    for report in sorted(reports, key=lambda report: report.lineno):
        if isinstance(report, messages.UndefinedName | messages.UndefinedExport):
            found.setdefault(f"the undefined name {report.message_args[0]!r}", report.lineno)
    return found
