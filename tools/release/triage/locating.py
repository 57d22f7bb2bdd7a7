"""What the source adds to a traceback: which of a function's like statements a line is, and whether it was edited."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

from ..git import objects
from ..text import decode
from .changes import Change
from .evidence import Evidence, Result, Run
from .reading import Frame
from .sameness import REWRITTEN, symptoms_of
from .sources import Sources, located

_MOST_FILES = 300
_Frames = tuple[Frame, ...]


def with_sources(evidence: Evidence, change: Change) -> Evidence:
    if not any(result.failures for run in evidence.trunk_runs for result in run.results):
        return evidence
    head_runs = _marked(_located_at_the_head(evidence, change), change, change.after, change.before)
    trunk_runs = _marked(_located_on_the_trunk(evidence, change), change, change.before, change.after)
    return replace(evidence, head_runs=head_runs, trunk_runs=trunk_runs)


def _located_at_the_head(evidence: Evidence, change: Change) -> list[Run]:
    """A trial merge holds the trunk's later edits too, so a bare line number means nothing in a file that has any."""
    base = Sources(change.before.repo, evidence.base)

    @cache
    def locate(frame: Frame) -> Frame:
        if frame.repeat is not None or not (path := change.after.file_at(frame.path)):
            return frame
        if frame.statement or base.blobs.get(path) == change.before.blobs.get(path):
            return located(frame, change.after.text(path))
        return frame

    return [_with_frames(run, lambda frames: tuple(map(locate, frames))) for run in evidence.head_runs]


def _located_on_the_trunk(evidence: Evidence, change: Change) -> list[Run]:
    file_at = cache(change.before.file_at)
    runs = sorted(evidence.trunk_runs, key=lambda run: run.commit != evidence.base)
    places = ((run.commit, file_at(frame.path)) for run in runs for frame in _frames(run) if frame.repeat is None)
    wanted = list(islice(dict.fromkeys((commit, path) for commit, path in places if path), _MOST_FILES))
    contents = objects.read_objects(change.before.repo, [f"{commit}:{path}" for commit, path in wanted])
    texts = {place: decode(data) for place, data in zip(wanted, contents, strict=True) if data}

    def completed(run: Run) -> Run:
        def locate(frame: Frame) -> Frame:
            text = texts.get((run.commit, file_at(frame.path) or ""))
            return located(frame, text) if text and frame.repeat is None else frame

        return _with_frames(run, lambda frames: tuple(map(locate, frames)))

    return list(map(completed, evidence.trunk_runs))


def _marked(runs: Sequence[Run], change: Change, own: Sources, other: Sources) -> list[Run]:
    """Mark the statements below the test's own that only one side of the change has."""
    changed = set(change.paths)

    @cache
    def statements(path: str) -> set[str]:
        return set(map(str.strip, other.text(path).split("\n")))

    @cache
    def mark(frame: Frame) -> Frame:
        path = own.file_at(frame.path)
        is_edited = path and path in changed and path in other.blobs
        if path and is_edited and frame.statement and frame.statement not in statements(path):
            return frame._replace(statement=REWRITTEN + frame.statement, repeat=None)
        return frame

    return [_with_frames(run, lambda frames: (*frames[:1], *map(mark, frames[1:]))) for run in runs]


def _may_have_frames(result: Result) -> bool:
    return bool(result.failures and (result.test or result.symptoms))


def _frames(run: Run) -> Iterator[Frame]:
    for result in run.results:
        if _may_have_frames(result):
            yield from (frame for symptom in symptoms_of(result) for frame in symptom.frames)


def _with_frames(run: Run, edit: Callable[[_Frames], _Frames]) -> Run:
    if not any(_frames(run)):
        return run
    results = list(run.results)
    for position, result in enumerate(results):
        if _may_have_frames(result):
            symptoms = tuple(symptom._replace(frames=edit(symptom.frames)) for symptom in symptoms_of(result))
            results[position] = replace(result, symptoms=symptoms)
    return replace(run, results=tuple(results))
