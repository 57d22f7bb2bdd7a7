"""A report as a pull request's comment. Whatever came from a log or a job's name stays text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..github.comments import LONGEST_TEXT
from ..github.markdown import code, escape
from .report import Citation, Judged, Report

KEY = "triage"
_LONGEST_FIELD = 300
_ROOM_FOR_HEADINGS = 3000
_SAFE_URL = re.compile(r"https?://[\w.:/?=&%#~+-]{1,300}", re.ASCII)


@dataclass(frozen=True)
class _Section:
    title: str
    about: str
    items: Sequence[str]
    blocks: bool = True


def render(report: Report, viable_branch: str, links: Mapping[str, str] = {}) -> str:
    """`links` are the project's own pages about the pull request, by title."""

    def failures(verdict: Sequence[Judged]) -> list[str]:
        return [_failure(failure) for failure in verdict]

    def names(jobs: Sequence[str]) -> list[str]:
        return [f"- {_code(job)}" for job in jobs]

    sections = [
        _Section("NEW FAILURES", "nothing shows these to be unrelated", failures(report.having("new"))),
        _Section("CANCELLED JOBS", "run these again", names(report.cancelled)),
        _Section("MISSING JOBS", "these are required, and have not run", names(report.missing)),
        _Section("PENDING JOBS", "these have not finished", names(report.pending), blocks=False),
        _Section("VANISHED TESTS", "the head lacks or skips these, so check that it means to", names(report.vanished)),
        _Section("FLAKY", "these fail by chance", failures(report.having("flaky")), blocks=False),
        _Section("BROKEN TRUNK", "these fail at the base too", failures(report.having("broken-trunk")), blocks=False),
        _Section("NOTES", "limits of the evidence", [f"- {escape(_cut(note))}" for note in report.notes], blocks=False),
    ]
    parts = [f"## {report.headline}", _commits(report)]
    if links:
        parts.append(" · ".join(f"[{title}]({url})" for title, url in links.items()) + " (these may lag behind)")
    parts += _fitted([section for section in sections if section.items])
    if broken := report.having("broken-trunk"):
        fixed = sum(failure.fixed_in is not None for failure in broken)
        known = f" The trunk has since fixed {fixed} of {len(broken)}." if fixed else ""
        parts.append(f"👉 **Rebase onto the {_code(viable_branch)} branch to avoid the trunk's failures.**{known}")
    return "\n\n".join(parts) + "\n"


def _commits(report: Report) -> str:
    merge_base = report.merge_base or report.base
    text = f"As of commit {report.head}" + (f" with merge base {merge_base}" if merge_base else "")
    return f"{text}, tested on top of {report.base}." if report.base not in (None, merge_base) else f"{text}."


def _fitted(sections: Sequence[_Section]) -> Iterator[str]:
    """Each section gets an even share of the room, and of what shorter ones leave."""
    room, shown = LONGEST_TEXT - _ROOM_FOR_HEADINGS, {}
    for position, section in enumerate(sorted(sections, key=lambda section: sum(map(len, section.items)))):
        share, kept = room // (len(sections) - position), []
        for item in section.items:
            if (size := len(item) + 1) > share:
                break
            kept.append(item)
            share, room = share - size, room - size
        shown[section.title] = kept
    for section in sections:
        items = shown[section.title]
        if left_out := len(section.items) - len(items):
            items.append(f"- …and {left_out:,} more, left out for length. `rlrelease triage pr` lists them all.")
        summary = f"<summary><b>{section.title}</b> ({len(section.items):,}): {section.about}</summary>"
        yield "\n".join([f"<details{' open' if section.blocks else ''}>{summary}", "", *items, "", "</details>"])


def _failure(failure: Judged) -> str:
    own, *others = failure.runs
    title = _link(_code(failure.job), own)
    lines = [f"- {_code(failure.test)} in {title}" if failure.test else f"- {title}"]
    lines += [_code(failure.message)] if failure.message.strip() else []
    cited = [_link(f"{run.outcome} at `{run.commit:.9}`", run) for run in others if _SAFE_URL.fullmatch(run.url)]
    lines.append(escape(_cut(failure.evidence)) + (f" ({', '.join(cited)})" if cited else ""))
    return "<br>".join(lines)


def _link(label: str, run: Citation) -> str:
    return f"[{label}]({run.url})" if _SAFE_URL.fullmatch(run.url) else label


def _code(text: str) -> str:
    return code(_cut(text))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_FIELD else f"{text[: _LONGEST_FIELD - 1]}…"
