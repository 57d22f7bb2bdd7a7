"""Taking one request as far as it can go. Everything is read again each time, since anything may have changed."""

from msgspec.structs import replace

from ...errors import Refusal
from ...github.issues import Issue
from ...merging import approvals, incidents, options
from ...merging.state import Request
from ...shared_records import is_contention
from ...text import plural
from .. import rebasing
from ..hub import Hub
from . import landing, proposals, verdicts
from .asking import pushed_to
from .proposals import Proposal
from .review import Review, Reviewer


class Settled(Exception):
    """The request goes no further for now, and this is how it stands."""

    def __init__(self, request: Request) -> None:
        self.request = request


class Steps:
    def __init__(self, hub: Hub, now: int) -> None:
        self.hub, self.now = hub, now
        self.settings = options.settings_of(hub.project)
        self.reviewer = Reviewer(hub)

    def advance(self, request: Request) -> Request:
        try:
            if request.stage == "rebasing":
                request = self._rebased(request)
            proposal, review = self.approved(request)
            if request.stage == "queued":
                return request.at("queued", now=self.now) if request.is_stuck else request
            return self._checked(request, proposal, review)
        except Settled as settled:
            return settled.request
        except Refusal as refusal:
            return self._refused(request, refusal)

    def expired(self, request: Request) -> Request | None:
        if request.stage == "queued" or not self.is_overdue(request.since):
            return None
        waited = f"Gave up after {plural(self.settings.timeout, 'minute')}. Ask again once this is settled:"
        return request.at("refused", waited, *request.notes, now=self.now)

    def is_overdue(self, since: int) -> bool:
        return self.now - since > 60 * self.settings.timeout

    def current(self, request: Request) -> Proposal:
        """The proposal, if it is still what was asked for, and can land. Raises `Settled` otherwise."""
        proposal = self._read(request)
        versions = {version.pr: version for version in request.versions}
        for part in proposal.parts:
            version = versions.get(part.pull.number)
            if version and part.pull.head.sha == version.replaced:
                raise Settled(request.at(request.stage, "GitHub has yet to show the rebase.", now=self.now))
            if version is None or part.pull.head.sha != version.head:
                raise Settled(request.at("cancelled", pushed_to(part.pull.number), now=self.now))
        return proposal

    def approved(self, request: Request) -> tuple[Proposal, Review]:
        """As `current`, if people allow it too."""
        proposal = self.current(request)
        review = self.reviewer.review(request, proposal)
        if objections := self._objections(proposal, review):
            raise Settled(request.at("refused", *objections, now=self.now))
        return proposal, review

    def land(self, request: Request, proposal: Proposal, notes: tuple[str, ...]) -> Request:
        try:
            return landing.land(
                self.hub, request, proposal, self.reviewer.branch_rules(request.branch), notes, self.now
            )
        except Refusal as refusal:
            return self._refused(request, refusal)

    def incident(self) -> str | None:
        issue: Issue | None = incidents.blocking(self.hub.github, self.settings.incident_label)
        if issue is None:
            return None
        return f"The open incident #{issue.number} blocks merging: {issue.title}. This goes on once it is closed."

    def _read(self, request: Request) -> Proposal:
        try:
            proposal = proposals.read(self.hub, request.pr, request.branch)
        except Refusal as refusal:
            raise Settled(self._refused(request, refusal)) from refusal
        if proposal.has_landed:
            self.hub.find_branch(request.branch)
            if proposal.stack:  # A land that was cut short may have left its branches.
                self.land(request, proposal, ())
            raise Settled(request.at("merged", *_about_force(request), now=self.now))
        if proposal.branch and proposal.branch.name != request.branch:
            moved = f"#{request.pr} now goes into {proposal.branch.name}, not {request.branch}. Ask again."
            raise Settled(request.at("cancelled", moved, now=self.now))
        return proposal

    def _objections(self, proposal: Proposal, review: Review) -> tuple[str, ...]:
        """A stack's own plan repeats what the review says of reviewers, in the words of `stack land`."""
        if proposal.stack and review.objections:
            return review.objections
        return (*proposal.obstacles, *review.objections)

    def _checked(self, request: Request, proposal: Proposal, review: Review) -> Request:
        if request.force is not None:
            return self.land(request, proposal, _about_force(request))
        verdict = verdicts.of_proposal(self.hub, request, proposal, review)
        if verdict.state == "failed":
            return request.at("refused", *verdict.notes, now=self.now)
        if verdict.state == "pending":
            return request.at("waiting", *verdict.notes, now=self.now)
        if self.settings.queue and not self.reviewer.branch_rules(request.branch).has_merge_queue:
            return request.at("queued", now=self.now)
        if incident := self.incident():
            return request.at("waiting", incident, now=self.now)
        return self.land(request, proposal, verdict.notes)

    def _rebased(self, request: Request) -> Request:
        """Another job may have rebased it already. Any other push is one too many."""
        assert request.rebase_onto
        proposal = self._read(request)
        versions = {version.pr: version for version in request.versions}
        for part in proposal.parts:
            asked, head = versions.get(part.pull.number), part.pull.head.sha
            if asked is None or not (
                head == asked.head or approvals.is_rebased(self.hub.project, asked.head, part.base, head)
            ):
                raise Settled(request.at("cancelled", pushed_to(part.pull.number), now=self.now))
        if objections := self._objections(proposal, self.reviewer.review(request, proposal)):
            raise Settled(request.at("refused", *objections, now=self.now))
        heads = rebasing.rebase(self.hub, proposal.pull, request.rebase_onto, request.branch).heads
        moved = [
            replace(version, head=heads[version.pr], replaced=version.head)
            if heads.get(version.pr, version.head) != version.head
            else version
            for version in request.versions
        ]
        return replace(request.at("waiting", now=self.now), versions=tuple(moved))

    def _refused(self, request: Request, refusal: Refusal) -> Request:
        if is_contention(refusal):
            raise refusal
        return request.at("refused", *str(refusal).split("\n"), now=self.now)


def _about_force(request: Request) -> tuple[str, ...]:
    return (f"{request.user} skipped the checks, and said: {request.force}",) if request.force else ()
