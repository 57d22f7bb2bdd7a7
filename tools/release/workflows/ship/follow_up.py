"""What comes after a release: the next development version, a new "Unreleased" heading, and the forward merge.

Each step starts from the remote's branch as it is now, and first looks there for its own earlier work.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

from ... import changelog, templates
from ...changelog import overview
from ...errors import Refusal, ReleaseError
from ...git import checkouts, objects, remotes
from ...git.refs import RefUpdate
from ...git.state import repo_lock
from ...github import markdown, pulls
from ...github.client import GitHub
from ...history import branch_names, release_branches
from ...history.releases import parse_version, previous_release
from ...picking.cut import trunk_name
from ...publishing.options import Progress
from ...templates import Values
from ...versioning import bump
from ..forward_merge import ForwardMerge
from . import remote
from .options import ShipSettings, reaches
from .plan import Plan
from .report import Outcome, ShipStep


class FollowUp:
    def __init__(self, plan: Plan, progress: Progress, *, rehearsal: bool) -> None:
        self._plan, self._project, self._repo = plan, plan.project, plan.project.repo
        self._progress, self._rehearsal = progress, rehearsal
        self._settings = plan.project.settings.table("ship", ShipSettings)
        self._branch, self._trunk = plan.cut.branch, trunk_name(plan.project)
        self._next_on_branch = self._next_version("next-version", self._settings.next_version)
        self._next_on_trunk = self._next_version("next-trunk-version", self._settings.next_trunk_version)
        templates.check(self._settings.next_message, "next-message", groups=plan.values.groups)
        if self._settings.forward_merge == "pull-request" and not rehearsal and reaches(plan.until, "merge"):
            self._github()

    def outline(self) -> Iterator[ShipStep]:
        """The steps that the settings ask for. A project with none of them sees neither."""
        wants_next = self._settings.next_version or self._settings.next_trunk_version or overview.reopens(self._project)
        if wants_next:
            why_not = self._why_no_next()
            work = f"start {self._version_after or 'the changelog again'} on {self._branch}"
            yield ShipStep("next", "skipped", why_not) if why_not else ShipStep("next", "planned", work)
        if self._settings.forward_merge:
            why_not = self._why_no_merge()
            how = ", by pull request" if self._settings.forward_merge == "pull-request" else ""
            work = f"{self._plan.tag} into {self._trunk}{how}"
            yield ShipStep("merge", "skipped", why_not) if why_not else ShipStep("merge", "planned", work)

    def branches(self) -> list[str]:
        """Those that these steps need to see on the remote."""
        return [self._branch, *([self._trunk] if self._trunk and self._settings.forward_merge else [])]

    def next_action(self, state: remote.RemoteState) -> str | None:
        """What `next` would do that leaves the machine, to ask about."""
        if self._project.remote and self._start_edits(self._branch_tip(state), self._version_after):
            return f"push the start of {self._version_after or 'the next release'} to {self._branch}"
        return None

    def merge_action(self, state: remote.RemoteState) -> str | None:
        if not self._project.remote:
            return None
        if self._merged_already(state):
            starts = self._has_to_start(self._trunk_tip(state))
            return f"push the start of the next release to {self._trunk}" if starts else None
        if self._settings.forward_merge == "push":
            return f"merge {self._plan.tag} into {self._trunk}, and push that"
        return f"open a pull request that merges {self._plan.tag} into {self._trunk}"

    def start_next(self) -> Outcome:
        state = self._look()
        tip = self._branch_tip(state)
        started = self._started(tip, self._version_after)
        self._advance(self._branch, state, tip, started)
        if started == tip:
            return "present", f"{self._branch} has gone on from {self._plan.tag}"
        return "done", f"{objects.read_commit(self._repo, started).subject} ({started:.9}), on {self._branch}"

    def merge(self) -> Outcome:
        assert self._trunk
        state, tag = self._look(), self._plan.tag
        tip = self._trunk_tip(state)
        if found := self._merged_already(state):
            started = self._started(tip, self._next_on_trunk) if self._has_to_start(tip) else tip
            self._advance(self._trunk, state, tip, started)
            if started == tip:
                return "present", found
            return "done", f"{found}, and goes on with {objects.read_commit(self._repo, started).subject}"
        changelogs = overview.paths(self._project, self._plan.commit, self._plan.values)
        forward = ForwardMerge(self._project, tip, self._plan.commit, str(self._plan.version), changelogs)
        merged = forward.tree()
        commit, remark = None, ""
        if merged.clean:
            if forward.left_out:
                remark = f"The merge passes over changes that {tag} has in {', '.join(sorted(forward.left_out))}."
                self._progress(f"warning: {remark}")
            message = f"Merge {tag} into {self._trunk}\n\n{remark}".strip() + "\n"
            merge = objects.write_commit(self._repo, merged.tree, [tip, self._plan.commit], os.fsencode(message))
            commit = self._started(merge.sha, self._next_on_trunk)
        if self._settings.forward_merge == "pull-request" and not self._rehearsal:
            return "done", self._open_pull_request(commit, merged.conflicts)
        if commit is None:
            raise Refusal(
                f"{tag} is out, but merging it into {self._trunk} conflicts in {', '.join(merged.conflicts)}. "
                f"On {self._trunk}, run `git merge {tag}`, settle that, and push."
            )
        self._advance(self._trunk, state, tip, commit)
        return "done", f"{tag} into {self._trunk} ({commit:.9})"

    @property
    def _version_after(self) -> str | None:
        return self._next_on_trunk if self._branch == self._trunk else self._next_on_branch

    @property
    def _merge_branch(self) -> str:
        return f"merge/{self._plan.tag}"

    def _next_version(self, key: str, template: str | None) -> str | None:
        if template is None:
            return None
        templates.check(template, key, allowed=templates.VERSION_PARTS)
        if self._plan.version.is_prerelease:
            return None
        version = templates.fill(template, self._plan.values)
        try:
            found = parse_version(version)
        except ReleaseError as error:
            raise ReleaseError(f"Bad setting `{key}` under [ship]: {error}") from error
        if found == self._plan.version or found.release < self._plan.version.release:
            raise ReleaseError(f"Bad setting `{key}` under [ship]: {version} cannot follow {self._plan.version}.")
        return version

    def _why_no_next(self) -> str | None:
        if self._plan.version.is_prerelease:
            return "this is a pre-release"
        own = templates.pattern(self._project.branch_template, Values(str(self._plan.version)))
        if branch_names.is_per_version(self._project.branch_template) and own.fullmatch(self._branch):
            return f"{self._branch} is for this version alone"
        if not self._version_after and not overview.reopens(self._project):
            return f"the settings give no next version for {self._branch}"
        return None

    def _why_no_merge(self) -> str | None:
        if self._branch == self._trunk:
            return f"the release comes from {self._trunk}"
        trunk = self._project.trunk.tip
        previous = previous_release(self._project, self._plan.version)
        is_apart = previous and not self._repo.is_ancestor(previous.commit, trunk)
        if is_apart and release_branches.later_series_on(self._project, trunk, self._plan.version):
            return f"{self._trunk} has released a later series, and has stopped merging this one"
        return None

    def _look(self) -> remote.RemoteState:
        return remote.look(self._project, self._plan.version, self.branches())

    def _branch_tip(self, state: remote.RemoteState) -> str:
        """Where the branch is once the release is pushed. Commits that only this clone has are not ours to push."""
        tip = state.branches.get(self._branch) if self._project.remote else self._project.tips(self._branch)[0]
        return tip if tip and self._repo.is_ancestor(self._plan.commit, tip) else self._plan.commit

    def _trunk_tip(self, state: remote.RemoteState) -> str:
        return state.branches.get(self._project.trunk.name, self._project.trunk.tip)

    def _start_edits(self, tip: str, version: str | None) -> dict[str, bytes | None]:
        """Nothing, once the version there is no longer the release's, or a later release has been made."""
        released = str(self._plan.version)
        if self._plan.version.is_prerelease or bump.version_at(self._project, tip) not in (released, None):
            return {}
        edits: dict[str, bytes | None] = {}
        if version:
            bumping = bump.plan_commit(self._project, tip, version, force=True, development=True)
            edits = {edit.path: edit.new for edit in bumping.edits}
        return edits | changelog.reopen_edits(self._project, tip, self._plan.values, version)

    def _started(self, tip: str, version: str | None) -> str:
        edits = self._start_edits(tip, version)
        if not edits:
            return tip
        released = str(self._plan.version)
        values = replace(self._plan.values, version=version or released, previous=released)
        template = self._settings.next_message
        if version is None and any(found.name in templates.VERSION_PARTS for found in templates.placeholders(template)):
            template = ShipSettings().next_message
        message = templates.fill(template, values).strip()
        tree = objects.edit_tree(self._repo, tip, edits)
        return objects.write_commit(self._repo, tree, [tip], f"{message}\n".encode()).sha

    def _has_to_start(self, trunk: str) -> bool:
        """A merge by hand may have left the trunk at the released version."""
        return self._settings.forward_merge == "push" and bool(self._start_edits(trunk, self._next_on_trunk))

    def _merged_already(self, state: remote.RemoteState) -> str | None:
        if self._repo.is_ancestor(self._plan.commit, self._trunk_tip(state)):
            return f"{self._trunk} has {self._plan.tag}"
        if self._settings.forward_merge != "pull-request" or self._rehearsal:
            return None
        github = self._github()
        pull = pulls.find(github, self._merge_branch, "all")
        return f"its pull request is at {github.forge.pull_url(pull.number)}" if pull else None

    def _github(self) -> GitHub:
        if self._project.github is None or self._project.remote is None:
            raise ReleaseError('forward-merge = "pull-request" needs a GitHub remote. Set it to "push", or remove it.')
        return self._project.github

    def _open_pull_request(self, merge: str | None, conflicts: tuple[str, ...]) -> str:
        """With the merge, or after a conflict with the release itself, so that GitHub shows what is left to settle."""
        assert self._trunk
        assert self._project.remote
        github, ref = self._github(), f"refs/heads/{self._merge_branch}"
        if ref not in remotes.listing(self._repo, self._project.remote, ref):
            self._push(RefUpdate(ref, None, merge or self._plan.commit))
        body = "Use a merge commit, not a squash or a rebase, so that the trunk holds the release's tag."
        if conflicts:
            body += f"\n\nThese files conflict: {', '.join(map(markdown.code, conflicts[:100]))}."
        title = f"Merge {self._plan.tag} into {self._trunk}"
        pull = pulls.create(github, head=self._merge_branch, base=self._trunk, title=title, body=body)
        return f"{github.forge.pull_url(pull.number)}{', which has conflicts to settle' if conflicts else ''}"

    def _advance(self, branch: str, state: remote.RemoteState, old: str, new: str) -> None:
        """Move the remote's branch, and then this clone's if that is a fast-forward."""
        name = f"refs/heads/{branch}"
        if self._project.remote and new != old:
            theirs = state.branches.get(branch)
            if theirs and not self._repo.is_ancestor(theirs, new):
                raise Refusal(f"{self._plan.tag} is out, but {branch} on {self._project.remote} no longer holds it.")
            self._push(RefUpdate(name, theirs, new))
        ours = self._project.tips(branch)[0]
        if ours is None or ours == new or not self._repo.is_ancestor(ours, new):
            return
        try:
            with repo_lock(self._repo, self._progress):
                checkouts.move_branch(self._repo, RefUpdate(name, ours, new), f"ship {self._plan.version}")
        except ReleaseError as error:
            if not self._project.remote:
                raise
            self._progress(f"warning: {branch} is up to date on {self._project.remote}, but not here. {error}")

    def _push(self, update: RefUpdate) -> None:
        assert self._project.remote
        try:
            remotes.push(self._repo, self._project.remote, [update])
        except remotes.PushRejected as error:
            raise Refusal(f"{error}\n{self._plan.tag} is out. The same command goes on from here.") from error
