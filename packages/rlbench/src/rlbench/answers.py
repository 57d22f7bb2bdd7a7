"""From a comparison's rows to its answer: yes, no, or none. A yes needs evidence."""

import msgspec
from msgspec.structs import replace

from .judging import INTERRUPTED, OUT_OF_TIME
from .results import Comparison, Row
from .text import counted, ending

_NAMED = 3


def concluded(result: Comparison) -> Comparison:
    """With its `passed`, and with an `error` if it has no answer."""
    if any(row.blocks for row in result.benchmarks):
        return replace(result, passed=False, error=msgspec.UNSET)
    reason = _why_there_is_no_answer(result)
    return replace(result, passed=reason is None, error=reason or msgspec.UNSET)


def _why_there_is_no_answer(result: Comparison) -> str | None:
    """A shard may well hold nothing to compare, or only noisy benchmarks. Those rules are for the whole suite."""
    rows = result.benchmarks
    is_whole = result.shard is None
    if INTERRUPTED in result.notes:
        return f"{INTERRUPTED} Every worker has been stopped."
    judged = [
        row for row in rows if row.verdict in ("same", "faster", "slower", "unreached") or row.low_pct is not None
    ]
    if is_whole and not judged:
        return f"Nothing was compared. {_advice(rows, 'No benchmark ran on both sides')}.\n{_listed(rows)}"
    if unanswered := [row for row in rows if row.unanswered]:
        advice = _advice(unanswered, "See to each one's note, or let it pass with --accept")
        count = counted(len(unanswered), "benchmark")
        return f"A slowdown cannot be ruled out in {count}. {advice}.\n{_listed(unanswered)}"
    undecided = [row for row in rows if row.verdict == "inconclusive" and not row.accepted]
    measured = sum(row.verdict not in ("unreached", "added", "removed") for row in rows)
    if is_whole and 100 * len(undecided) > result.max_undecided_pct * measured:
        advice = _advice(undecided, "Raise their thresholds, or `max-undecided`")
        return f"Too many benchmarks are undecided: {len(undecided)} of {measured}. {advice}."
    return None


def _advice(rows: list[Row], otherwise: str) -> str:
    if any(row.note.startswith(OUT_OF_TIME) for row in rows):
        return "Raise --budget, or choose fewer benchmarks with -k or --affected"
    return otherwise


def _listed(rows: list[Row]) -> str:
    lines = [f"{row.name}: {row.verdict}. {row.note}" for row in rows[:_NAMED]]
    return ending("\n".join(lines) or "All were skipped.")
