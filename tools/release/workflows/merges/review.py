"""Whether people allow a merge: the one who asked, the reviewers, the merge rules and the contributors' own papers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

from ...github import access, protection, reviews
from ...github.protection import BranchRules
from ...hygiene import checks
from ...merging import approvals, options, rules
from ...merging.rules import Rule
from ...merging.state import Request
from ...stacks.options import StackSettings
from ...text import plural
from ..hub import Hub
from .proposals import Part, Proposal, changed_paths


@dataclass(frozen=True)
class Review:
    objections: tuple[str, ...]
    rules: Mapping[int, tuple[Rule, ...]]
    """For each pull request, the merge rules that it meets if their checks pass. It needs one, if there are any."""


class Reviewer:
    """What it reads about teams and branches holds for one event."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._is_in_team = cache(partial(access.is_in_team, hub.github))
        self._can_write = cache(partial(access.can_write, hub.github))
        self._branch_rules = cache(partial(protection.rules_of, hub.github))

    def branch_rules(self, branch: str) -> BranchRules:
        return self._branch_rules(branch)

    def review(self, request: Request, proposal: Proposal) -> Review:
        hub, objections, met = self._hub, [], {}
        merge_rules = rules.load(hub.repo, hub.default.tip)
        paths = changed_paths(hub, proposal) if merge_rules else {}
        if not self._may_ask(request, proposal):
            objections.append(f"{request.user} does not have write access. Someone who has must ask.")
        for part in proposal.parts:
            number = part.pull.number
            standing = reviews.standing(hub.github, part.pull)
            holding = approvals.holding(hub.project, hub.github, part.pull, part.base, standing)
            found = list(self._about_reviews(request, part, standing, holding))
            if merge_rules:
                match = rules.match(merge_rules, paths[number], holding, self._is_in_team)
                met[number] = match.rules
                found += [] if match.rules else [f"#{number} {match.nearest_miss}"]
            papers = checks.run(hub.project, hub.github, part.pull, part.commits)
            objections += [*found, *(f"#{number}: {check.problem}" for check in papers if check.problem)]
        return Review(tuple(objections), met)

    def _may_ask(self, request: Request, proposal: Proposal) -> bool:
        authors = {part.pull.user and part.pull.user.login for part in proposal.parts}
        return (request.by_author and authors == {request.user}) or self._can_write(request.user)

    def _about_reviews(
        self, request: Request, part: Part, standing: reviews.Reviews, holding: list[str]
    ) -> Iterator[str]:
        number, project = part.pull.number, self._hub.project
        if standing.changes_requested:
            yield f"#{number} has changes requested by {', '.join(standing.changes_requested)}."
        needed = max(options.settings_of(project).approvals, self.branch_rules(request.branch).approvals)
        if self._hub.is_stacked(part.pull):
            needed = max(needed, project.settings.table("stack", StackSettings).approvals)
        if len(holding) >= needed:
            return
        shortfall = (
            f"#{number} has {plural(len(holding), 'approval')} from people with write access, and needs {needed}."
        )
        if lapsed := [login for login in standing.approved if login not in holding]:
            shortfall += f" It has changed since {', '.join(lapsed)} approved it."
        yield shortfall
