"""What the terminal and the comment both say."""

from ..results import Comparison, Label, Row, Verdict
from ..text import counted, duration, size

FAMILIAR_COLUMNS = ("Name", "Max", "Mean", "Ops", "Ops on Repo HEAD", "Change")
PLAIN_RULE = (
    "Judged by the plain ±5% rule on one run a side, which cannot tell a change from noise. `rlbench compare` can."
)


def headline(result: Comparison) -> str:
    if failures := _failures(result):
        return f"Failed: {' and '.join(failures)}"
    if not result.passed:
        return "No answer"
    accepted = [row for row in result.benchmarks if row.accepted or (row.memory and row.memory.accepted)]
    if regressions := sum(row.verdict != "inconclusive" for row in accepted):
        return f"Passed, with {counted(regressions, 'accepted regression')}"
    if undecided := result.count("inconclusive"):
        return f"Passed, with {counted(undecided, 'benchmark')} undecided"
    if removed := result.count("removed"):
        return f"Passed, with {counted(removed, 'benchmark')} removed"
    if result.count("unreached") == len(result.benchmarks):
        return "Passed: the change reaches no benchmark"
    return "Passed: nothing got slower"


def _failures(result: Comparison) -> list[str]:
    verdicts = [row.verdict for row in result.benchmarks if not row.accepted]
    counts = {
        "got slower": verdicts.count("slower"),
        "failed": verdicts.count("failed"),
        "took more memory": sum(row.takes_too_much_memory for row in result.benchmarks),
    }
    return [f"{counted(count, 'benchmark')} {what}" for what, count in counts.items() if count]


def details(row: Row) -> list[str]:
    """The lines under a row, besides its note."""
    lines = [f"{c.share_pct:.0f}% of the added time is in {c.function} ({c.file}:{c.line})" for c in row.causes]
    if row.memory and row.memory.larger:
        accepted = " (accepted)" if row.memory.accepted else ""
        lines.append(f"Peak memory grew from {size(row.memory.base_bytes)} to {size(row.memory.head_bytes)}{accepted}")
    return lines


def is_routine(row: Row) -> bool:
    """Whether a report may fold it away."""
    return row.verdict in ("same", "unreached") and not details(row)


def instructions(row: Row) -> list[str]:
    return [f"{count:,}" if count else "" for count in (row.base_instructions, row.head_instructions)]


def totals(result: Comparison) -> str:
    counts = {
        "Total Benchmarks": len(result.benchmarks),
        "Improved": result.count("faster"),
        "Worsened": result.count("slower"),
    }
    others: tuple[Verdict, ...] = ("failed", "inconclusive", "added", "removed", "unreached")
    rare = {verdict.title(): result.count(verdict) for verdict in others if result.count(verdict)}
    return " ".join(f"{name}: {count}." for name, count in (counts | rare).items())


def side(label: Label) -> str:
    if label.commit is None:
        return label.name
    is_hash = len(label.name) >= 7 and label.commit.startswith(label.name)
    return label.commit[:10] if is_hash else f"{label.name} ({label.commit[:10]})"


def verdict(row: Row) -> str:
    if row.unanswered:
        return f"{row.verdict} (needs an answer)"
    return f"{row.verdict} (accepted)" if row.accepted else row.verdict


def familiar_cells(row: Row) -> list[str]:
    """Everything after the name. Change is in operations a second, so here positive is faster."""
    times = [duration(row.head_max_seconds), duration(row.head_seconds)]
    base, head = row.base_seconds, row.head_seconds
    return [*times, _ops(head), _ops(base), f"{100 * (base / head - 1):+.2f}%" if base and head else ""]


def _ops(seconds: float | None) -> str:
    if not seconds:
        return ""
    prefix, unit = next(((prefix, unit) for prefix, unit in (("M", 1e6), ("K", 1e3)) if 1 / seconds >= unit), ("", 1))
    return f"{1 / seconds / unit:.4f} {prefix}Ops/s"
