"""Collecting the evidence about a head from the repository and the history."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..errors import ReleaseError
from ..git import first_parent, objects
from ..git.repo import Repo
from ..history.reverts import is_revert
from ..project import Project
from .changes import Change
from .evidence import BASE_RERUN, Evidence, Run, TrunkCommit
from .identity import Identities
from .jobs import matches, possible_shard_group
from .locating import with_sources
from .options import settings_of
from .quarantine.excusing import for_change
from .renaming import renamed
from .report import Report
from .store import History
from .verdicts import judge

_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def report_on(project: Project, history: History, head: str, base: str | None, pr: int | None) -> Report:
    """Judge what the history holds for `head`. The base defaults to the merge base with the trunk."""
    settings = settings_of(project)
    try:
        tip = project.trunk.tip
    except ReleaseError:
        if base is None or project.trunk_option:
            raise
        tip = base
    if base == head:
        raise ReleaseError("The base is the head itself, which would excuse every failure. Name an earlier commit.")
    base = base or base_of(project.repo, project.repo.resolve(head), tip)
    head_runs = newest_series(history.runs([head], lambda job: not matches(job, settings.ignored)))
    pr = pr or next((run.pr for run in head_runs if run.pr), None)
    trunk = trunk_around(project.repo, base, tip, settings.history)
    quarantine = for_change(project, head, base, tip)
    evidence = Evidence(head, head_runs, base, trunk, pr=pr, required=settings.required, quarantine=quarantine)
    return judge(with_history(evidence, history, Change.between(project.repo, base, head)))


def commit_named(repo: Repo, revision: str) -> str:
    """A full hash need not be in the clone, which in CI often holds one commit."""
    return repo.find(revision) or (revision if _FULL_HASH.fullmatch(revision) else repo.resolve(revision))


def with_history(evidence: Evidence, history: History, change: Change | None = None) -> Evidence:
    """`evidence` with the trunk's runs, as far as they bear on what failed at the head, and under the head's ids."""
    failed = [(run.job, result.test) for run in evidence.head_runs for result in run.results if result.failures]
    jobs = {possible_shard_group(job) for job, _ in failed}
    identities = Identities(evidence, history, change)
    aliases, renumbered = identities.aliases(), identities.renumbered()
    tests = {test for _, test in failed} | aliases.keys() | renumbered.keys()
    # An error in collecting a test's file, or outside tests, may be why the base did not run it.
    obstacles = {None, *(test.partition("::")[0] for test in tests if test)}
    commits = (commit.sha for commit in evidence.trunk)
    runs = history.runs(commits, lambda job: possible_shard_group(job) in jobs, tests | obstacles, evidence.base)
    runs = [_renamed(_renumbered(run, renumbered), aliases) for run in runs]
    evidence = replace(evidence, trunk_runs=runs, changes=identities.changes(runs))
    return with_sources(evidence, change) if change else evidence


def _renamed(run: Run, aliases: Mapping[str, str]) -> Run:
    """A run that has both ids has two tests."""
    own = {result.test for result in run.results}.union(run.skipped)
    names: dict[str | None, str] = {old: new for old, new in aliases.items() if old in own and new not in own}
    return _with_names(run, names)


def _renumbered(run: Run, numbers: Mapping[str, str]) -> Run:
    """A case that had the head's id before the change is another case, and is left out."""
    if not numbers:
        return run
    others = set(numbers.values()) - numbers.keys()
    results = tuple(result for result in run.results if result.test not in others)
    skipped = tuple(test for test in run.skipped if test not in others)
    return _with_names(replace(run, results=results, skipped=skipped), dict(numbers.items()))


def _with_names(run: Run, names: Mapping[str | None, str]) -> Run:
    if not names:
        return run
    results = tuple(renamed(result, names[result.test]) if result.test in names else result for result in run.results)
    return replace(run, results=results, skipped=tuple(names.get(test, test) for test in run.skipped))


def base_of(repo: Repo, head: str, tip: str) -> str | None:
    """The merge base. A commit of the trunk itself is compared with its parent, or it would excuse itself."""
    base = repo.merge_base(head, tip)
    if base is None and repo.shallow:
        repo.require_full_history()
    return repo.find(f"{head}^") if base == head else base


def trunk_around(repo: Repo, base: str | None, tip: str, reach: int) -> list[TrunkCommit]:
    """Up to `reach` commits that end at the base, and the newest `reach` of those after it."""
    if base is None:
        return []
    if repo.find(base) is None:
        return [TrunkCommit(base)]
    later = first_parent.after(repo, base, tip) if repo.find(tip) else []
    shas = [*first_parent.ending_at(repo, base, reach), *later[-reach:]]
    return [TrunkCommit(commit.sha, is_revert(commit)) for commit in objects.read_commits(repo, shas)]


def newest_series(runs: Sequence[Run]) -> list[Run]:
    """A job that was started afresh is judged by its latest start."""
    newest = {run.job: run.series for run in runs if not run.series.startswith(BASE_RERUN)}
    return [run for run in runs if run.series == newest.get(run.job)]
