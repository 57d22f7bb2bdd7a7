"""The steps of a release, in order. Up to `confirm` they only prepare, and nothing leaves the machine."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ...errors import Refusal, ReleaseError
from ...git import journal, refs, remotes, tags
from ...git.refs import RefUpdate
from ...github import releases as github_releases
from ...github.client import GitHub
from ...picking.outcomes import PickPlan
from ...picking.undefined import name_warnings
from ...publishing import uploading
from ...publishing.notes import write_notes
from ...publishing.targets import Target
from ...text import decode, plural
from . import gates, remote
from .artifacts import Artifacts
from .options import Gate
from .plan import Plan
from .report import Console, Report, Status, Step

Outcome = tuple[Status, str]
_AFTER_A_FIX = "Ship again with the fix as one more --pick."


class Shipment:
    """One run of a plan. The notes, the built files and the gates' logs go to `out`."""

    rehearsal = False

    def __init__(self, plan: Plan, chosen: Sequence[Gate], index: Target | None, out: Path, console: Console) -> None:
        """`index` is None for a project that has no Python package."""
        self.plan, self.project, self.repo = plan, plan.project, plan.project.repo
        self.index, self.out, self.console = index, out, console
        self._gates = chosen
        self._outlooks = [gates.outlook(plan, gate) for gate in chosen]
        self._artifacts = Artifacts(plan, out / "dist", console.progress)
        self._made_tag = False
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
        )

    def outline(self) -> Iterator[Step]:
        """Each step by the name of its method. Those that are not `planned` have nothing to do."""
        plan, cut, forge = self.plan, self.plan.cut, self.project.forge
        where = f"{cut.tip:.9}" if cut.exists else f"{cut.start} ({cut.tip:.9})"
        yield Step("cut", "present" if cut.exists else "planned", f"{cut.branch} at {where}")
        yield self._outline_picks()
        yield self._outline_bump()
        yield self._outline_gates()
        yield Step("notes", "planned", f"changes since {plan.previous_tag or 'the first commit'}")
        packages = ", ".join(package.name or package.folder for package in plan.packages)
        yield _step("build", packages, "there is no Python package")
        yield _step("verify", packages and "check, install and import what was built", "there is no Python package")
        yield Step("confirm", "planned", "look at the remote, the index and GitHub again, and ask")
        yield Step("tag", "planned", f"{plan.tag} at {plan.commit:.9}")
        yield _step("push", self.project.remote and f"to {self.project.remote}", "there is no remote")
        yield _step("publish", self.index and f"to {self.index.url}", "there is no Python package")
        no_github = "a rehearsal leaves GitHub alone" if self.rehearsal else "there is no GitHub remote"
        yield _step("github", self._github and forge and f"a draft release of {forge.slug}", no_github)

    def run(self) -> None:
        """Go on until a step says no. An error marks its step, and is raised again."""
        for step in self.report.steps:
            if step.status == "planned":
                method: Callable[[], Outcome | None] = getattr(self, step.name)
                try:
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
        if self.index:
            uploading.check_access(self.index, [package.name for package in self.plan.packages if package.name])
        if self._github:
            self._github.require_token()

    def cut(self) -> None:
        self._move_branch("cut", self.plan.local_tip, self.plan.cut.tip)

    def pick(self) -> None:
        assert self.plan.picks
        self._move_branch("pick", self.plan.cut.tip, self.plan.picks.tip)
        for warning in name_warnings(self.project, self.plan.picks):
            self.console.progress(f"warning: {warning}")

    def bump(self) -> None:
        assert self.plan.bump
        self._move_branch("bump", self.plan.bump.parent, self.plan.commit)

    def gates(self) -> None:
        results = self.report.gates
        with gates.environment_with(self.plan, self._artifacts.files) as environment:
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
        written = write_notes(self.project, self.plan.version, self.plan.commit)
        self.out.mkdir(parents=True, exist_ok=True)
        self.report.notes = self.out / "notes.md"
        self.report.notes.write_text(written.markdown, encoding="utf-8")
        return "done", f"{plural(len(written.entries), 'change')}, in {self.report.notes}"

    def build(self) -> Outcome:
        self.report.files = self._artifacts.files
        return self._artifacts.build()

    def verify(self) -> Outcome:
        return self._artifacts.verify()

    def confirm(self) -> Outcome:
        """The gates may have taken hours, so nothing that was seen before them is relied on."""
        self._require_unmoved()
        actions = []
        if self.project.remote and not self._remote.tag:
            actions.append(f"push {self.plan.cut.branch} and {self.plan.tag} to {self.project.remote}")
        uploads = self._artifacts.publication(self.index).uploads if self.index else ()
        if self.index and (count := sum(upload.status == "new" for upload in uploads)):
            uploading.check_access(self.index)
            actions.append(f"upload {plural(count, 'file')} to {self.index.url}")
        if self._github and not self._is_announced:
            actions.append(f"draft a release of {self._github.forge.slug} on GitHub")
        if not actions:
            return "skipped", "nothing has to leave this machine"
        if not self.console.confirm(actions):
            raise Refusal("You said no, so nothing has left this machine. The same command goes on from here.")
        return "done", "; ".join(actions)

    def tag(self) -> Outcome | None:
        name = f"refs/tags/{self.plan.tag}"
        if self.repo.find(name) == self.plan.commit:
            return "present", self.plan.tag
        if self._remote.tag:
            refs.update(self.repo, [RefUpdate(name, None, self._remote.tag)], f"ship {self.plan.version}")
            return "present", f"{self.plan.tag}, from {self.project.remote}"
        tags.create(self.repo, self.plan.tag, self.plan.commit, f"Release {self.plan.version}\n")
        self._made_tag = True
        return None

    def push(self) -> Outcome | None:
        assert self.project.remote
        if not (updates := remote.updates(self.project, self.plan.version, self.plan.commit, self._remote)):
            return "present", f"{self.project.remote} has {self.plan.tag}"
        try:
            remotes.push(self.repo, self.project.remote, updates)
        except remotes.PushRejected as error:
            # The remedy may well change the branch, and then the tag would be in the way.
            if self._made_tag:
                refs.update(self.repo, [RefUpdate(updates[-1].name, updates[-1].new, None)], "take back the tag")
            raise Refusal(f"{error}\nNothing was published. Ship again once the remote can take it.") from error
        return None

    def publish(self) -> Outcome:
        assert self.index
        publication = self._artifacts.publication(self.index)
        uploads = uploading.publish(self.index, publication, progress=self.console.progress).uploads
        if count := sum(upload.status == "uploaded" for upload in uploads):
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
        return remote.look(self.project, self.plan.version)

    def _tell_of_failures(self) -> None:
        """Before the question at `confirm`, so that whoever answers it knows what was excused."""
        for failure in (failure for gate in self.report.gates for failure in gate.failures):
            label = "New" if failure.verdict == "new" else f"Excused as {failure.verdict}"
            self.console.progress(f"{label}: {failure.test or failure.message} ({failure.job}). {failure.evidence}")

    def _move_branch(self, step: str, old: str | None, new: str) -> None:
        change = RefUpdate(f"refs/heads/{self.plan.cut.branch}", old, new)
        base = old if old and step != "cut" else new
        journal.move(self.repo, change, f"ship {self.plan.version}: {step}", base)

    def _require_unmoved(self) -> None:
        plan, theirs, branch = self.plan, self._remote, self.plan.cut.branch
        again = "Nothing has left this machine. Ship again."
        if theirs.tagged not in (None, plan.commit):
            raise Refusal(f"{plan.tag} has appeared on {self.project.remote}, at another commit. {again}")
        if not theirs.tagged and theirs.branch and not self.repo.is_ancestor(theirs.branch, plan.commit):
            raise Refusal(f"{branch} has moved on {self.project.remote} since ship started. {again}")
        if not plan.tagged and self.project.tips(branch)[0] != plan.commit:
            raise Refusal(f"{branch} has moved since ship started, and the gates have not seen that. {again}")

    def _outline_picks(self) -> Step:
        if (picks := self.plan.picks) is None:
            return Step("pick", "skipped", "there is no --pick")
        if picks.blocked:
            return Step("pick", "failed", f"Not every change can be picked, so none is. {_way_past(picks)}")
        count = sum(pick.status == "picked" for pick in picks.picks)
        return Step("pick", "planned" if count else "present", f"{count} new of {plural(len(picks.picks), 'change')}")

    def _outline_bump(self) -> Step:
        if (bumping := self.plan.bump) is None:
            return Step("bump", "planned", f"to {self.plan.version}")
        if bumping.edits:
            files = plural(len(bumping.edits), "file")
            return Step("bump", "planned", f"{bumping.bump.previous} to {self.plan.version}, in {files}")
        if bumping.bump.previous == bumping.bump.version:
            return Step("bump", "present", f"the version is {self.plan.version}")
        return Step("bump", "skipped", "no file states the version")

    def _outline_gates(self) -> Step:
        results = self._outlooks
        waiting = [gate.name for gate in results if gate.status == "planned"]
        skips = [
            f"{gate.name} is skipped: there is no previous release" for gate in results if gate.status == "skipped"
        ]
        if waiting:
            return Step("gates", "planned", "; ".join([", ".join(waiting), *skips]))
        if any(gate.status == "remembered" for gate in results):
            return Step("gates", "present", "; ".join(["this tree has passed them", *skips]))
        return Step("gates", "skipped", "; ".join(skips) or "there is none to run")


def _way_past(blocked: PickPlan) -> str:
    stuck = next(pick for pick in blocked.picks if pick.status in ("conflict", "reverted"))
    name = stuck.pr or stuck.source[:9]
    if stuck.status == "reverted":
        return f"Ship again without {name}, or with --allow-reverted."
    by_hand = f"settle it with `pick {name} --onto {blocked.branch} --resolve` and ship again"
    return f"Add --with-deps, or {by_hand}." if stuck.needs else f"Leave {name} out, or {by_hand}."


def _step(name: str, work: object, why_not: str) -> Step:
    return Step(name, "planned", str(work)) if work else Step(name, "skipped", why_not)
