"""Carrying out a submit, in an order that any later run can pick up from.

1. One push makes the slots of new pull requests, which are then opened.
2. One push gives every `orig` its trailers, and updates the other pull requests.
3. HEAD moves to the commits with trailers.
4. Dropped pull requests are closed, and `pr_metadata` does the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...errors import Refusal
from ...git import hooks
from ...git.batches import Batch
from ...git.objects import Commit
from ...github import pacing, pulls
from ...github.pulls import Pull
from .. import descriptions, memory, slots, trailers
from ..local import Entry, Stack
from ..remote import StackRemote
from . import pr_metadata
from .plan import Submission, SubmitStep
from .reading import Facts, Request

Tips = tuple[str, str, str]
"""Of a slot's base, head and orig."""


def apply(remote: StackRemote, facts: Facts, submission: Submission, request: Request) -> Submission:
    """Returns the plan with its new numbers and hashes."""
    stack = facts.stack
    if any(step.action not in ("keep", "skip") for step in submission.commits):
        _run_hook(remote, stack.root.sha, stack.entries[-1].commit.sha)
    # What is on the remote comes last, so that it is kept where the local commit is the same but for its committer.
    batch = Batch(remote.repo, [*(entry.commit for entry in stack.entries), *stack.above, *facts.history.values()])
    work = [
        (entry, step, step.slot) for entry, step in zip(stack.entries, submission.commits, strict=True) if step.slot
    ]
    shown = {name: _show(batch, facts, entry, step, request.note) for entry, step, name in work}
    pushed = {slot.name: (slot.base.sha, slot.head.sha, slot.orig.sha) for slot in remote.slots.values()}

    first = {name: (*shown[name], entry.commit.sha) for entry, _, name in work if entry.pull is None}
    if (writes := 2 * len(first)) > pacing.WRITES_A_MINUTE and remote.github.usage.is_limited:
        limit = f"GitHub allows {pacing.WRITES_A_MINUTE} a minute, so there will be pauses"
        remote.tell(f"Opening {len(first)} pull requests takes {writes} writes. {limit}.")
    if first:
        _push(remote, batch, pushed, first)
    opened = {entry.commit: entry.pull or _open(remote, entry.commit, name, request) for entry, _, name in work}

    origs = _with_trailers(remote, batch, stack.entries, opened)
    _push(remote, batch, pushed | first, {name: (*shown[name], origs[entry.commit].sha) for entry, _, name in work})
    tip = _carried(batch, stack, origs)
    stack.head.relabel(tip, "stack submit")
    with memory.revising(remote.repo) as known:
        known.wordings.update({pull.number: memory.digest(commit, remote.forge) for commit, pull in opened.items()})
        for name in shown:
            known.in_flight.pop(name, None)
        numbers = [pull.number for pull in opened.values()]
        known.dropped.update({each.pr: numbers for each in submission.dropped})
        for number in numbers:
            known.dropped.pop(number, None)

    for dropped in submission.dropped:
        if dropped.close:
            pulls.edit(remote.github, dropped.pr, state="closed")
            with memory.revising(remote.repo) as known:
                del known.dropped[dropped.pr]
    pr_metadata.update(remote, opened, facts.neighbours, request)
    steps = []
    for entry, step in zip(stack.entries, submission.commits, strict=True):
        pr = opened[entry.commit].number if step.slot else None
        steps.append(
            replace(step, commit=origs[entry.commit].sha, pr=pr, url=remote.forge.pull_url(pr) if pr else None)
        )
    return replace(submission, tip=tip, commits=tuple(steps))


def push_updates(remote: StackRemote, facts: Facts, submission: Submission, note: str) -> dict[str, str]:
    """Only the push, for commits that have pull requests and are in no checkout. Returns what each hash became."""
    entries = facts.stack.entries
    batch = Batch(remote.repo, [*(entry.commit for entry in entries), *facts.history.values()])
    origs = _with_trailers(remote, batch, entries, {entry.commit: entry.pull for entry in entries if entry.pull})
    updates = []
    for entry, step in zip(entries, submission.commits, strict=True):
        if entry.slot:
            updates += entry.slot.moves(*_show(batch, facts, entry, step, note), origs[entry.commit].sha)
    batch.store()
    remote.push(updates)
    return {old.sha: new.sha for old, new in origs.items()}


def _show(batch: Batch, facts: Facts, entry: Entry, step: SubmitStep, note: str) -> tuple[str, str]:
    """The base and head that show the commit's change."""
    root, slot = facts.stack.root.sha, entry.slot
    base, head = (slot.base.sha, slot.head.sha) if slot else ("", "")
    if step.new_base:
        parents = [base, *_unless_merged(facts, root, base)] if slot else [root]
        base = batch.commit(entry.parent.tree, parents, slots.base_message(note)).sha
    if step.new_head:
        parents = [head, *_unless_merged(facts, base, head)] if slot else [base]
        message = slots.head_message(note, initial=not slot, target=facts.stack.target.name, source=entry.commit.sha)
        head = batch.commit(entry.commit.tree, parents, message).sha
    return base, head


def _unless_merged(facts: Facts, commit: str, tip: str) -> list[str]:
    return [] if commit in slots.ancestry(facts.history, tip) else [commit]


def _with_trailers(
    remote: StackRemote, batch: Batch, entries: Sequence[Entry], opened: Mapping[Commit, Pull]
) -> dict[Commit, Commit]:
    """For each commit, the one that replaces it."""
    origs, parent = {}, entries[0].parent
    for commit in (entry.commit for entry in entries):
        pull = opened.get(commit)
        message = trailers.stamped(commit, remote.forge, pull.number, commit.tree) if pull else commit.raw_message
        origs[commit] = parent = batch.commit(commit.tree, [parent.sha], message, like=commit)
    return origs


def _carried(batch: Batch, stack: Stack, origs: Mapping[Commit, Commit]) -> str:
    """What HEAD becomes. The commits that were not submitted go on top of those that were, as they are."""
    renamed = {old.sha: new.sha for old, new in origs.items()}
    for commit in stack.above:
        parents = [renamed.get(parent, parent) for parent in commit.parents]
        renamed[commit.sha] = batch.commit(commit.tree, parents, commit.raw_message, like=commit).sha
    batch.store()
    return renamed[stack.head.sha]


def _push(remote: StackRemote, batch: Batch, old_tips: Mapping[str, Tips], new_tips: Mapping[str, Tips]) -> None:
    batch.store()
    with memory.revising(remote.repo) as known:
        for name, tips in new_tips.items():
            if tips != old_tips.get(name):
                known.in_flight.setdefault(name, []).append(tips[2])
    absent = (None, None, None)
    remote.push(
        [update for name, tips in new_tips.items() for update in slots.updates(name, old_tips.get(name, absent), tips)]
    )


def _open(remote: StackRemote, commit: Commit, slot: str, request: Request) -> Pull:
    title, body = descriptions.title(commit), descriptions.unfilled(descriptions.text(commit, remote.forge))
    return pulls.create(
        remote.github, head=f"{slot}/head", base=f"{slot}/base", title=title, body=body, draft=request.draft
    )


def _run_hook(remote: StackRemote, base: str, top: str) -> None:
    hook = hooks.run(remote.repo, "pre-ghstack", base, top)
    if hook.output:
        remote.tell(hook.output)
    if not hook.passed:
        raise Refusal("The pre-ghstack hook failed, so nothing was submitted. Fix what it reports.")
