"""`stack sync`, `link` and `unlink`, which change the local commits' messages and nothing else."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import Refusal
from ..git.batches import Batch
from ..git.head import Head, once_held
from ..git.objects import Commit
from ..github.forge import Forge
from ..github.pulls import Pull
from . import checkout, descriptions, memory, offline, trailers
from .local import Stack
from .remote import StackRemote


@dataclass(frozen=True)
class Change:
    pr: int | None
    title: str
    commit: str


@dataclass(frozen=True)
class Rewording:
    previous: str
    tip: str
    changed: tuple[Change, ...]


def plan_sync(remote: StackRemote, stack: Stack) -> Rewording:
    """Give each commit its pull request's title and description."""
    drafts = {entry.commit: _described(entry.commit, entry.pull, remote.forge) for entry in stack.entries if entry.pull}
    return _rewrite(remote, stack.head, [entry.commit for entry in stack.entries], drafts)


def plan_link(remote: StackRemote, head: Head, number: int, revision: str) -> Rewording:
    """Make a commit the next version of an open pull request."""
    slot = checkout.find(remote, number)
    if remote.pulls[number].state != "open":
        raise Refusal(f"#{number} is closed. Reopen it, or submit the commit as a new pull request.")
    commits = offline.own_commits(remote, head.sha)
    chosen = offline.choose(remote, commits, revision)
    for commit in commits:
        claimed = trailers.number(commit, remote.forge)
        if claimed and (claimed == number) != (commit == chosen):
            raise Refusal(f"{commit.sha:.9} is the commit of #{claimed}. Run `stack unlink {commit.sha:.9}` first.")
    if trailers.number(chosen, remote.forge):
        return Rewording(head.sha, head.sha, ())
    # Without a source id, submit and pull take nothing that the pull request shows for known here.
    if once_held(remote.repo, head.ref, slot.orig.sha):
        message = trailers.stamped(chosen, remote.forge, number, slot.orig.tree)
    else:
        message = trailers.linked(chosen, remote.forge, number)
    draft = replace(chosen, raw_message=message)
    rewording = _rewrite(remote, head, commits, {chosen: draft})
    return replace(rewording, changed=tuple(replace(change, pr=number) for change in rewording.changed))


def plan_unlink(remote: StackRemote, head: Head, revisions: Sequence[str]) -> Rewording:
    """Take the trailers off these commits, or off all that no shared branch has. GitHub is not asked."""
    commits = offline.own_commits(remote, head.sha)
    chosen = [offline.choose(remote, commits, revision) for revision in revisions]
    drafts = {
        commit: replace(commit, raw_message=trailers.removed(commit, remote.forge)) for commit in chosen or commits
    }
    return _rewrite(remote, head, commits, drafts)


def apply_unlink(remote: StackRemote, head: Head, rewording: Rewording) -> None:
    # Without this, submit would take the bare commits for those of a run that was cut short.
    with memory.revising(remote.repo) as known:
        known.unlinked.update(change.pr for change in rewording.changed if change.pr)
    head.relabel(rewording.tip, "stack unlink")


def _rewrite(remote: StackRemote, head: Head, commits: Sequence[Commit], drafts: Mapping[Commit, Commit]) -> Rewording:
    """`drafts` are the commits with their new messages. The new ones are stored, but nothing points at them yet."""
    batch, renamed, changed = Batch(remote.repo, commits), dict[str, str](), []
    for commit in commits:
        draft = drafts.get(commit, commit)
        parents = [renamed.get(parent, parent) for parent in commit.parents]
        renamed[commit.sha] = batch.commit(commit.tree, parents, draft.raw_message, like=draft).sha
        if draft.raw_message != commit.raw_message:
            changed.append(Change(trailers.number(commit, remote.forge), draft.subject, renamed[commit.sha]))
    batch.store()
    return Rewording(head.sha, renamed.get(head.sha, head.sha), tuple(changed))


def _described(commit: Commit, pull: Pull, forge: Forge) -> Commit:
    """The commit with its pull request's text. Trailers that the description has lost are kept."""
    text, own_text = descriptions.text_of(pull.body or ""), descriptions.text(commit, forge)
    if (pull.title, text) == (descriptions.title(commit), own_text):
        return commit
    # What GitHub holds may have been cut to its limits.
    subject = commit.subject if pull.title == descriptions.title(commit) else pull.title
    bare = replace(commit, raw_message=trailers.removed(commit, forge))
    if text == own_text:
        text = bare.message.strip().partition("\n\n")[2]
    written = re.sub(r"[\0\ud800-\udfff]", "", f"{subject}\n\n{text}").strip().encode() + b"\n"
    if lost := [line for line in trailers.foreign(bare.message.encode()) if line not in written.split(b"\n")]:
        written += (b"" if trailers.foreign(written) else b"\n") + b"\n".join(lost) + b"\n"
    # A description could hold trailers of its own, which would tie the commit to other work.
    draft = replace(commit, raw_message=written, encoding=None)
    draft = replace(draft, raw_message=trailers.removed(draft, forge))
    source_id = next(iter(trailers.source_ids(commit)), commit.tree)
    draft = replace(draft, raw_message=trailers.stamped(draft, forge, pull.number, source_id))
    return commit if draft.message == commit.message else draft
