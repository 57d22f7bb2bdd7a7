"""The steps of a release, in order. Up to `confirm` they only prepare, and nothing leaves the machine."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ...errors import Refusal, ReleaseError
from ...git import journal, refs, remotes, state, tags
from ...git.refs import RefUpdate
from ...github import releases as github_releases
from ...github.client import GitHub
from ...picking.undefined import name_warnings
from ...publishing import uploading
from ...publishing.targets import Target
from ...text import decode, plural
from ..notes import release_notes
from . import gates, notes_file, remote
from .artifacts import Artifacts
from .earlier_commits import journal_action
from .follow_up import FollowUp
from .options import Gate, reaches
from .outline import outline
from .plan import Plan
from .report import Console, Outcome, Report, ShipStep

_AFTER_A_FIX = "Ship again with the fix as one more --pick, or once it is on the branch."


class Shipment:
    """One run of a plan. The notes, the built files and the gates' logs go to `out`."""

    rehearsal = False

    def __init__(self, plan: Plan, chosen: Sequence[Gate], index: Target | None, out: Path, console: Console) -> None:
        """`index` is None for a project that has no Python package, and for a run that stops before the upload."""
        self.plan, self.project, self.repo = plan, plan.project, plan.project.repo
        self.index, self.out, self.console = index, out, console
        self._gates = chosen
        self._outlooks = [gates.outlook(plan, gate) for gate in chosen]
        self._artifacts = Artifacts(plan, out / "dist", console.progress)
        self._follow_up = FollowUp(plan, console.progress, rehearsal=self.rehearsal)
        self._made_tags: list[str] = []
        self.report = Report(
            version=str(plan.version),
            branch=plan.cut.branch,
            tag=plan.tag,
            commit=plan.commit,
            previous_tag=plan.previous_tag,
            rehearsal=self.rehearsal,
            steps=list(self.outline()),
            picks=plan.picks.picks if plan.picks else (),
            gates=list(self._outlooks),
            tags=tuple(plan.tags),
            until=plan.until,
        )

    def outline(self) -> Iterator[ShipStep]:
        """Each step by the name of its method."""
        yield from outline(self.plan, self._outlooks, self.index, rehearsal=self.rehearsal)
        yield from self._follow_up.outline()

    def run(self) -> None:
        """Go on until a step says no. An error marks its step, and is raised again."""
        for step in self.report.steps:
            if not reaches(self.plan.until, step.name):
                return
            if step.status == "planned":
                method: Callable[[], Outcome | None] = getattr(self, step.name)
                try:
                    with self.console.running(step):
                        step.status, step.detail = method() or ("done", step.detail)
                except Refusal as error:
                    step.status, step.detail = "failed", str(error)
                except (ReleaseError, OSError) as error:
                    step.status, step.detail = "failed", str(error)
                    raise
            self.console.step(step)
            if step.name == "gates":
                self._tell_of_failures()
            if step.status == "failed":
                return
        self.report.shipped = True

    def check_access(self) -> None:
        if self.index and self._will("publish"):
            uploading.check_access(self.index, [package.name for package in self.plan.packages if package.name])
        if self._github and self._will("github"):
            self._github.require_token()

    def cut(self) -> None:
        self._move_branch("cut", self.plan.local_tip, self.plan.cut.tip)

    def pick(self) -> None:
        assert self.plan.picks
        self._move_branch("pick", self.plan.cut.tip, self.plan.picks.tip)
        for warning in name_warnings(self.project, self.plan.picks):
            self.console.progress(f"warning: {warning}")

    def bump(self) -> None:
        assert self.plan.release_commit
        self._move_branch("bump", self.plan.release_commit.parent, self.plan.commit)

    def gates(self) -> None:
        results = self.report.gates
        with gates.environment_with(self.plan, self._artifacts.files, self._artifacts.unreleased) as environment:
            for position, gate in enumerate(self._gates):
                if results[position].status != "planned":
                    continue
                log = self.out / "logs" / f"{position + 1}-{re.sub('[^A-Za-z0-9]+', '-', gate.name):.60}.log"
                self.console.progress(f"Running {gate.name}, with its output in {log}")
                results[position] = gates.run_gate(
                    self.plan, gate, environment, log, rehearsal=self.rehearsal, progress=self.console.progress
                )
                if results[position].status == "failed":
                    raise Refusal(f"The gate {gate.name} failed. {_AFTER_A_FIX}")

    def notes(self) -> Outcome:
        written, from_changelog = release_notes(self.project, self.plan.version, self.plan.commit)
        self.report.notes = self.out / "notes.md"
        notes_file.write(self.repo, self.report.notes, written.markdown, self.console.progress)
        what = "the changelog's new section" if from_changelog else plural(len(written.entries), "change")
        return "done", f"{what}, in {self.report.notes}"

    def build(self) -> Outcome:
        self.report.files = self._artifacts.files
        return self._artifacts.build()

    def verify(self) -> Outcome:
        return self._artifacts.verify()

    def confirm(self) -> Outcome:
        """The gates may have taken hours, so nothing that was seen before them is relied on."""
        self._require_unmoved()
        actions = list(self._actions())
        if not actions:
            return "skipped", "nothing has to leave this machine"
        if not self.console.confirm(actions):
            raise Refusal("You said no, so nothing has left this machine. The same command goes on from here.")
        return "done", "; ".join(actions)

    def tag(self) -> Outcome | None:
        taken_over = []
        for tag, message in self.plan.tags.items():
            name = f"refs/tags/{tag}"
            if self.repo.find(name) == self.plan.commit:
                continue
            if theirs := self._remote.tags.get(tag):
                refs.update(self.repo, [RefUpdate(name, None, theirs)], f"ship {self.plan.version}")
                taken_over.append(tag)
            else:
                tags.create(self.repo, tag, self.plan.commit, message)
                self._made_tags.append(name)
        if self._made_tags:
            return None
        return "present", " and ".join(self.plan.tags) + (f", from {self.project.remote}" if taken_over else "")

    def push(self) -> Outcome | None:
        assert self.project.remote
        if not (updates := self._updates()):
            return "present", f"{self.project.remote} has {self.plan.tag}"
        try:
            remotes.push(self.repo, self.project.remote, updates)
        except remotes.PushRejected as error:
            # The remedy may well change the branch, and then the tags would be in the way.
            made = [RefUpdate(update.name, update.new, None) for update in updates if update.name in self._made_tags]
            refs.update(self.repo, made, "take back the tag")
            raise Refusal(f"{error}\nNothing was published. Ship again once the remote can take it.") from error
        return None

    def publish(self) -> Outcome:
        assert self.index
        publication = self._artifacts.publication(self.index)
        publication = uploading.publish(self.index, publication, progress=self.console.progress)
        for warning in publication.warnings:
            self.console.progress(f"warning: {warning}")
        if publication.unconfirmed:
            names = ", ".join(publication.unconfirmed)
            raise ReleaseError(f"The upload of {names} could not be confirmed. Ship again once the index lists it.")
        if count := sum(upload.status == "uploaded" for upload in publication.uploads):
            return "done", f"{plural(count, 'file')} to {self.index.url}"
        return "present", f"{self.index.url} has every file"

    def github(self) -> Outcome:
        assert self._github
        assert self.report.notes
        if self._is_announced:
            return "present", f"{self.plan.tag} is published at {self.report.release_url}"
        release = github_releases.draft(
            self._github,
            self.plan.tag,
            title=self.plan.tag,
            body=decode(self.report.notes.read_bytes()),
            assets=[file.path for file in self._artifacts.files],
            prerelease=self.plan.version.is_prerelease,
        )
        self.report.release_url = release.html_url
        return "done", f"the draft is at {release.html_url}"

    def next(self) -> Outcome:
        return self._follow_up.start_next()

    def merge(self) -> Outcome:
        return self._follow_up.merge()

    def _will(self, name: str) -> bool:
        """Whether this run has that step to do."""
        is_planned = any(step.name == name and step.status == "planned" for step in self.report.steps)
        return is_planned and reaches(self.plan.until, name)

    def _actions(self) -> Iterator[str]:
        """What this run is about to do that cannot be taken back."""
        plan = self.plan
        if self._will("push") and self._unpushed_tags:
            branch = [] if self._remote.tagged(plan.tag) else [plan.cut.branch]
            yield f"push {' and '.join([*branch, *self._unpushed_tags])} to {self.project.remote}"
        if self.index and self._will("publish"):
            uploads = self._artifacts.publication(self.index).uploads
            if count := sum(upload.status == "new" for upload in uploads):
                uploading.check_access(self.index)
                yield f"upload {plural(count, 'file')} to {self.index.url}"
        if self._github and self._will("github") and not self._is_announced:
            yield f"draft a release of {self._github.forge.slug} on GitHub"
        if self._will("next") and (action := self._follow_up.next_action(self._remote)):
            yield action
        if self._will("merge") and (action := self._follow_up.merge_action(self._remote)):
            yield action

    @property
    def _unpushed_tags(self) -> list[str]:
        return [tag for tag in self.plan.tags if tag not in self._remote.tags]

    def _updates(self) -> list[RefUpdate]:
        """The tag goes with the branch or not at all, so on a remote that has the tag the branch is left alone."""
        plan, theirs = self.plan, self._remote.branches.get(self.plan.cut.branch)
        ours = refs.listing(self.repo, "refs/tags")
        updates = [RefUpdate(f"refs/tags/{tag}", None, ours[f"refs/tags/{tag}"]) for tag in self._unpushed_tags]
        if not self._remote.tagged(plan.tag) and theirs != plan.commit:
            updates.insert(0, RefUpdate(f"refs/heads/{plan.cut.branch}", theirs, plan.commit))
        return updates

    @cached_property
    def _github(self) -> GitHub | None:
        # Without a remote the tag is never pushed, and GitHub would make one of its own on the default branch.
        return self.project.github if self.project.remote else None

    @cached_property
    def _is_announced(self) -> bool:
        """Whether the release is past being a draft, and so no longer ours to add to."""
        assert self._github
        self._github.require_token()
        release = github_releases.find(self._github, self.plan.tag)
        self.report.release_url = release.html_url if release else None
        return release is not None and not release.draft

    @cached_property
    def _remote(self) -> remote.RemoteState:
        return remote.look(self.project, self.plan.version, self._follow_up.branches(), self.plan.tags)

    def _tell_of_failures(self) -> None:
        """Before the question at `confirm`, so that whoever answers it knows what was excused."""
        for failure in (failure for gate in self.report.gates for failure in gate.failures):
            label = "New" if failure.verdict == "new" else f"Excused as {failure.verdict}"
            self.console.progress(f"{label}: {failure.test or failure.message} ({failure.job}). {failure.evidence}")

    def _move_branch(self, step: str, old: str | None, new: str) -> None:
        change = RefUpdate(f"refs/heads/{self.plan.cut.branch}", old, new)
        base = old if old and step != "cut" else new
        with state.repo_lock(self.repo, self.console.progress):
            journal.move(self.repo, change, journal_action(self.plan.version, step), base)

    def _require_unmoved(self) -> None:
        plan, theirs, branch = self.plan, self._remote, self.plan.cut.branch
        again = "Nothing has left this machine. Ship again."
        for tag in plan.tags:
            if theirs.tagged(tag) not in (None, plan.commit):
                raise Refusal(f"{tag} has appeared on {self.project.remote}, at another commit. {again}")
        pushed = theirs.branches.get(branch)
        if not theirs.tagged(plan.tag) and pushed and not self.repo.is_ancestor(pushed, plan.commit):
            raise Refusal(f"{branch} has moved on {self.project.remote} since ship started. {again}")
        seen = self.project.seen_on_remote.get(branch)
        if not theirs.tagged(plan.tag) and seen and pushed and not self.repo.is_ancestor(seen, pushed):
            raise Refusal(f"{branch} has lost commits on {self.project.remote}, which ship would put back. {again}")
        if not plan.tagged and self.project.tips(branch)[0] != plan.commit:
            raise Refusal(f"{branch} has moved since ship started, and the gates have not seen that. {again}")
