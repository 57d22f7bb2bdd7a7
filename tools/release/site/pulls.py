"""A pull request's verdicts, benchmarks, stack and place in the queue."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from ..errors import ReleaseError
from ..git import first_parent, objects
from ..git.remote_files import local_copy
from ..github.pulls import Pull
from ..history import messages
from ..history.stacks import listed_above, listed_below
from ..merging import state as merges
from ..project import Project
from ..shared_records import parse
from ..triage import gathering
from ..triage import options as triage_options
from ..triage.evidence import Evidence
from ..triage.jobs import matches
from ..triage.pulls import judge_pull
from ..triage.report import Report
from ..triage.store import History
from ..triage.verdicts import judge
from . import benchmarks, stacks
from .artifacts import OpenPulls
from .benchmarks import Comparison, Record
from .options import settings_of
from .stacks import Stacked

_LARGEST_RESULT_MB = 16
_MOST_ANCESTORS = 1000


@dataclass(frozen=True)
class Place:
    """In the bot's merge queue."""

    request: merges.Request
    position: int | None
    length: int
    is_being_tested: bool


@dataclass(frozen=True)
class PullPage:
    number: int
    title: str
    report: Report | None = None
    comparison: Comparison | None = None
    stack: Sequence[Stacked] = ()
    place: Place | None = None
    gaps: list[str] = field(default_factory=list)
    """What could not be read."""


class Pulls:
    def __init__(
        self, project: Project, history: History, records: Sequence[Record], tell: Callable[[str], None]
    ) -> None:
        self._project, self._repo, self._history, self._records = project, project.repo, history, records
        self._tell = tell
        self._stacks = stacks.read(project)

    def from_history(self, landed: Collection[int | None]) -> list[PullPage]:
        """Those that the history has runs of, or that wait to be merged. Nothing here knows if one was closed."""
        state, heads = self._last_fetched_merges(), self._history.pull_heads()
        for request in state.requests:
            if request.is_open:
                heads = {request.pr: heads.get(request.pr, request.versions[-1].head)} | heads
        numbers = [number for number in heads if number not in landed][: settings_of(self._project).pulls]
        return [replace(self._stored(number, heads[number]), place=_place(state, number)) for number in numbers]

    def from_github(self, open_pulls: OpenPulls) -> list[PullPage]:
        state = merges.record(self._project).read() if self._project.remote else merges.State()
        titles = {pull.number: pull.title for pull in open_pulls.listed}
        return [
            replace(self._live(open_pulls, pull), stack=self._stack(pull, titles), place=_place(state, pull.number))
            for pull in open_pulls.listed
        ]

    def _stored(self, number: int, head: str) -> PullPage:
        stack = self._stacks.get(number, [])
        title = next((member.title for member in stack if member.number == number), "")
        if self._repo.find(head):
            title = title or messages.title(objects.read_commit(self._repo, head))
        page = PullPage(number, title, comparison=self._recorded_change(head), stack=stack)
        try:
            return replace(page, report=self._stored_report(number, head))
        except ReleaseError as error:
            return self._with_gap(page, f"Its runs could not be judged. {error}")

    def _stored_report(self, number: int, head: str) -> Report:
        if self._repo.find(head):
            return gathering.report_on(self._project, self._history, head, None, number)
        settings = triage_options.settings_of(self._project)
        runs = gathering.newest_series(self._history.runs([head], lambda job: not matches(job, settings.ignored)))
        report = judge(Evidence(head, runs, pr=number, required=settings.required))
        return replace(report, notes=(*report.notes, "The clone lacks this commit, so its base is not known."))

    def _live(self, open_pulls: OpenPulls, pull: Pull) -> PullPage:
        page = PullPage(pull.number, pull.title)
        try:
            open_pulls.require_spare_requests()
            page = replace(page, report=judge_pull(self._project, pull.number, history=self._history))
        except ReleaseError as error:
            page = self._with_gap(page, f"Its runs could not be read. {error}")
        try:
            return replace(page, comparison=self._gate_result(open_pulls, pull) or self._recorded_change(pull.head.sha))
        except ReleaseError as error:
            return self._with_gap(page, f"Its benchmarks could not be read. {error}")

    def _gate_result(self, open_pulls: OpenPulls, pull: Pull) -> Comparison | None:
        with open_pulls.archive(pull, settings_of(self._project).benchmarks_artifact, _LARGEST_RESULT_MB) as archive:
            results = [name for name in archive.namelist() if name.endswith(".json")] if archive else []
            if len(results) > 1:
                raise ReleaseError("Its artifact has several JSON files. Join them with `rlbench merge`.")
            return benchmarks.read_comparison(archive.read(results[0])) if archive and results else None

    def _recorded_change(self, head: str) -> Comparison | None:
        if not any(record.commit == head for record in self._records) or not self._repo.find(head):
            return None
        base = gathering.base_of(self._repo, head, self._project.trunk.tip)
        ancestors = first_parent.ending_at(self._repo, base, _MOST_ANCESTORS) if base else []
        return benchmarks.compare(self._records, head, ancestors)

    def _stack(self, pull: Pull, titles: dict[int, str]) -> list[Stacked]:
        """Its description is newer than the clone's branches."""
        if (below := listed_below(pull.body or "", pull.number)) is None:
            return self._stacks.get(pull.number, [])
        numbers = [*listed_above(pull.body or "", pull.number), pull.number, *reversed(below)]
        return [Stacked(number, titles.get(number, "")) for number in numbers]

    def _last_fetched_merges(self) -> merges.State:
        copy = self._repo.find(local_copy(merges.REF)) or self._repo.find(merges.REF)
        data = objects.read_file(self._repo, copy, merges.FILE) if copy else None
        return parse(data, merges.State, f"{merges.FILE} in {merges.REF}") if data else merges.State()

    def _with_gap(self, page: PullPage, gap: str) -> PullPage:
        self._tell(f"warning: #{page.number}: {gap}")
        return replace(page, gaps=[*page.gaps, gap])


def _place(state: merges.State, number: int) -> Place | None:
    """A request for a pull request higher in the same stack lands this one too."""
    requests = [request for request in state.requests if request.lands(number)]
    if not requests:
        return None
    request = next((each for each in requests if each.is_open), requests[-1])
    queued = state.queued(request.branch)
    batch = state.queues[request.branch].batch if request.branch in state.queues else None
    position = queued.index(request) + 1 if request in queued else None
    return Place(request, position, len(queued), batch is not None and request.id in batch.members)
