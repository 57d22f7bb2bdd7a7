"""From what happened to a benchmark to its row in the result."""

import math
from statistics import median

from msgspec.structs import replace

from . import rule
from .measuring.trials import Trial
from .measuring.turns import Run
from .measuring.workers import Problem
from .results import Row
from .settings import Settings

OUT_OF_TIME = "The budget ran out."
INTERRUPTED = "Interrupted."
_NOTE_LINES = 12


def measured_row(trial: Trial, settings: Settings, stopped: str = OUT_OF_TIME) -> Row:
    """`stopped` says why a trial that is still open got no further."""
    test = trial.benchmark.id
    notes = [f"Failed once on the {role}: {gist(problem)}" for role, problem in trial.problems.items()]
    if trial.open:
        notes.insert(0, stopped)
    elif trial.decision == "inconclusive":
        notes.insert(0, f"Too noisy, or too near its threshold of {trial.threshold:g}%, to decide.")
    if not trial.samples:
        return unanswered_row(test, " ".join(notes), settings)
    estimate = rule.estimate(trial.scores())
    change = rule.as_percent(estimate.change)
    # The machine's speed drifts between pairs, so the two times are set about their common level, `change` apart.
    level = median(math.sqrt(sample.base_seconds * sample.head_seconds) for sample in trial.samples)
    half = math.exp(estimate.change / 200)
    enough = len(trial.samples) >= rule.MIN_PAIRS
    verdict = trial.decision or "inconclusive"
    in_doubt = verdict == "inconclusive" and rule.may_be_slower(trial.scores(), trial.threshold)
    accepted = (verdict == "slower" or in_doubt) and settings.accepts(test, change)
    return Row(
        name=test,
        id=test,
        verdict=verdict,
        change_pct=round(change, 2),
        low_pct=round(rule.as_percent(estimate.low), 2) if enough else None,
        high_pct=round(rule.as_percent(estimate.high), 2) if enough else None,
        base_seconds=level / half,
        head_seconds=level * half,
        head_max_seconds=max(level * half, *(sample.head_max_seconds for sample in trial.samples)),
        pairs=len(trial.samples),
        accepted=accepted,
        unanswered=in_doubt and not accepted,
        note=" ".join(notes),
    )


def unanswered_row(test: str, note: str, settings: Settings) -> Row:
    """The row of a benchmark that could not be compared, though it should have been."""
    accepted = settings.accepts(test, 0)
    return Row(name=test, id=test, verdict="inconclusive", note=note, accepted=accepted, unanswered=not accepted)


def head_only_row(test: str, base: Problem, run: Run, base_is_broken: bool, settings: Settings) -> Row:
    """`run` is the head's. The base is broken if it has this benchmark in its own suite, and cannot run even that."""
    note = f"The base cannot run it: {gist(base)}" if base.message else ""
    row = (
        unanswered_row(test, note, settings) if base_is_broken else Row(name=test, id=test, verdict="added", note=note)
    )
    return replace(row, head_seconds=run.mean(), head_max_seconds=max(run.per_call()))


def broken_row(test: str, base: Problem | None, head: Problem, settings: Settings) -> Row | None:
    """The row of a benchmark that the head does not run. None if both sides skip it."""
    base_skips = base is not None and base.kind == "skipped"
    if head.kind == "skipped":
        return None if base_skips else Row(name=test, id=test, verdict="removed", note=gist(head))
    if head.kind == "idle":
        return unanswered_row(test, head.message, settings)
    if base and not base_skips:
        return unanswered_row(test, f"Fails on both sides: {gist(head)}", settings)
    return Row(name=test, id=test, verdict="failed", note=_story(head))


def gist(problem: Problem) -> str:
    """The line that names the error. pytest marks it with an E."""
    lines = [line.strip() for line in problem.message.strip().splitlines()] or [""]
    return next((line[1:] for line in lines if line.startswith("E  ")), lines[-1]).strip()[:300]


def _story(problem: Problem) -> str:
    lines = [line[:300] for line in problem.message.splitlines() if line.strip(" ^~")]
    return "\n".join([gist(problem), *lines[-_NOTE_LINES:]] if len(lines) > 1 else lines)
