"""Telling a function's repeated statements apart, where a report gives only a line number, which a change can move."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ..git import objects
from ..text import decode
from .changes import Change
from .evidence import Evidence, Run
from .reading import Frame
from .sameness import symptoms_of
from .sources import located

_MOST_FILES = 300


def with_statements(evidence: Evidence, change: Change) -> Evidence:
    """`evidence` with what the source says of the frames that leave it open."""
    trunk_runs = sorted(evidence.trunk_runs, key=lambda run: run.commit != evidence.base)
    theirs = {(run.commit, frame): change.before.file_at(frame.path) for run in trunk_runs for frame in _unsure(run)}
    ours = {frame: change.after.file_at(frame.path) for run in evidence.head_runs for frame in _unsure(run)}
    if not trunk_runs or not (ours or theirs):
        return evidence

    names = dict.fromkeys(f"{commit}:{path}" for (commit, _), path in theirs.items() if path)
    wanted = list(islice(names, _MOST_FILES))
    contents = dict(zip(wanted, objects.read_objects(change.before.repo, wanted), strict=True))
    texts = {name: decode(data) for name, data in contents.items() if data}
    on_trunk = {
        (commit, frame): located(frame, texts.get(f"{commit}:{path}", "")) for (commit, frame), path in theirs.items()
    }

    def is_the_file_that_ran(path: str) -> bool:
        """A trial merge holds the trunk's later edits too."""
        return texts.get(f"{evidence.base}:{path}") in (None, change.before.text(path))

    change.after.read(filter(None, ours.values()))
    at_head = {
        (evidence.head, frame): located(frame, change.after.text(path))
        for frame, path in ours.items()
        if path and (frame.statement or is_the_file_that_ran(path))
    }
    return replace(
        evidence, head_runs=_with(evidence.head_runs, at_head), trunk_runs=_with(evidence.trunk_runs, on_trunk)
    )


def _unsure(run: Run) -> Iterator[Frame]:
    for result in run.results:
        if result.test and result.failures:
            yield from (frame for symptom in symptoms_of(result) for frame in symptom.frames if frame.repeat is None)


def _with(runs: Sequence[Run], frames: dict[tuple[str, Frame], Frame]) -> list[Run]:
    def completed(run: Run) -> Run:
        results = list(run.results)
        for position, result in enumerate(results):
            if result.test and result.failures:
                symptoms = tuple(
                    symptom._replace(frames=tuple(frames.get((run.commit, each), each) for each in symptom.frames))
                    for symptom in symptoms_of(result)
                )
                results[position] = replace(result, symptoms=symptoms)
        return replace(run, results=tuple(results))

    return [completed(run) if any(_unsure(run)) else run for run in runs]
