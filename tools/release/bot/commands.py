"""Answering a comment that gives a command: who may, the reaction, the work and the reply."""

from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import assert_never

from ..errors import Refusal, ReleaseError
from ..github import access, comments, labels, markdown, pulls, signals
from ..github.pulls import Pull
from ..hygiene import options as hygiene_options
from ..merging import options as merge_options
from ..shared_records import until_uncontended
from ..site import options as site_options
from ..triage import comment as triage_comment
from ..triage import options as triage_options
from ..triage.pulls import judge_pull
from ..workflows import rebasing, rerunning, reverting, upkeep
from ..workflows.backports import tracker
from ..workflows.backports.labels import is_backport_label
from ..workflows.hub import Hub
from ..workflows.merges import asking, batches
from ..workflows.merges.advancing import Focus
from . import backports, grammar, merges, replies
from .events import Comment
from .grammar import Command, Malformed
from .options import settings_of
from .replies import Reply

_HEADLINES = {
    "revert": "Not reverted",
    "rebase": "Not rebased",
    "cherry-pick": "Not backported",
    "label": "Not labelled",
}


@dataclass(frozen=True)
class Said:
    """A line that is addressed to the bot."""

    line: str
    comment: Comment
    user: str
    number: int
    is_on_pull: bool


def answer(hub: Hub, said: Said, *, dry_run: bool) -> Reply:
    """The reply is the record that a command has been dealt with, and each command can safely be done twice."""
    key = replies.key_of(said.comment.id)
    if replies.is_answered(hub, said.number, key):
        if not dry_run:  # The job that answered may have stopped before it had done all that follows.
            merges.advance(hub, Focus([said.number]))
        return Reply("ignored", "This command has already been answered.", said.number)
    if (body := comments.body_now(hub.github, said.comment.id)) is None:
        return Reply("ignored", "The comment has been deleted.", said.number)
    if body.split() != said.comment.body.split():
        return Reply("ignored", "The comment has been edited since it was written.", said.number)
    try:
        return _Answer(hub, said, key, dry_run).give()
    except ReleaseError as error:
        if not dry_run:
            with suppress(ReleaseError):
                text = replies.with_reasons("⚠️ This did not finish. Run the job again, or comment again.", [str(error)])
                replies.post_unfinished(hub, said.number, key, text)
        raise


class _Answer:
    def __init__(self, hub: Hub, said: Said, key: str, dry_run: bool) -> None:
        self._hub, self._said, self._key, self._dry_run = hub, said, key, dry_run
        self._settings = settings_of(hub.project)

    def give(self) -> Reply:
        hub, said = self._hub, self._said
        usage = grammar.usage(self._settings.mention)
        try:
            name, command = grammar.parse(said.line)
        except Malformed as error:
            return self._at_once("confused", Reply("refused", f"❌ {markdown.prose(str(error)[:500])}\n\n{usage}"))
        if isinstance(command, grammar.Help):
            return self._at_once("+1", Reply("done", usage))
        if not said.is_on_pull and not isinstance(command, grammar.Label):
            return self._at_once("confused", Reply("refused", f"❌ `{name}` works only on a pull request."))
        pull = pulls.get(hub.github, said.number) if said.is_on_pull else None
        can_write = access.can_write(hub.github, said.user)
        if not can_write and not self._is_open_to_author(name, command, pull):
            denial = f"❌ `{name}` needs write permission, which {markdown.escape(said.user)} does not have."
            return self._at_once("-1", Reply("refused", f"{denial} Ask a maintainer."))
        if self._dry_run:
            return Reply("planned", f"Would carry out `{name}` for {markdown.escape(said.user)}.", said.number)
        signals.react(hub.github, said.comment.id, "+1")
        if isinstance(command, grammar.Merge):
            assert pull
            return self._merge(command, pull, by_author=not can_write)
        try:
            reply = self._carry_out(command, pull)
        except Refusal as refusal:
            headline = f"❌ {_HEADLINES.get(name, 'Not done')}."
            reply = Reply("refused", replies.with_reasons(headline, str(refusal).split("\n")))
        return self._posted(reply)

    def _at_once(self, reaction: signals.Reaction, reply: Reply) -> Reply:
        if self._dry_run:
            return Reply(reply.outcome, reply.text, self._said.number)
        signals.react(self._hub.github, self._said.comment.id, reaction)
        return self._posted(reply)

    def _posted(self, reply: Reply) -> Reply:
        replies.post(self._hub, self._said.number, self._key, reply.text)
        return Reply(reply.outcome, reply.text, self._said.number)

    def _is_open_to_author(self, name: str, command: Command, pull: Pull | None) -> bool:
        if pull is None or pull.user is None or pull.user.login != self._said.user:
            return False
        if name not in self._settings.author_commands:
            return False
        # Anyone can open a pull request from one of the repository's own branches.
        may_rebase = "rebase" in self._settings.author_commands and pull.is_from_fork(self._hub.forge.slug)
        if isinstance(command, grammar.Rebase):
            return may_rebase
        if isinstance(command, grammar.Merge):
            return command.force is None and not command.ignore_current and (command.rebase is None or may_rebase)
        return not (isinstance(command, grammar.Label) and any(map(self._is_reserved, command.names)))

    def _is_reserved(self, label: str) -> bool:
        """The labels that the bot itself acts on are, whatever the settings say."""
        project = self._hub.project
        own = [
            reverting.LABEL,
            tracker.LABEL,
            hygiene_options.settings_of(project).no_issue_label,
            merge_options.settings_of(project).incident_label,
        ]
        patterns = [*own, *self._settings.reserved_labels]
        return is_backport_label(label) or any(fnmatchcase(label.lower(), pattern.lower()) for pattern in patterns)

    def _merge(self, command: grammar.Merge, pull: Pull, by_author: bool) -> Reply:
        hub, said = self._hub, self._said
        if pull.state == "open":
            # A branch's rules may require these statuses, and a push by a workflow's token has started no job for them.
            upkeep.check(hub, pull)
        options = (command.force, command.ignore_current, command.rebase, command.base, by_author)
        asking.ask(hub, asking.Ask(said.comment.id, pull.number, said.user, said.comment.created_at, *options))
        told = merges.advance(hub, Focus([pull.number]))
        return told.get(said.comment.id) or Reply("ignored", "Another job has answered this command.", pull.number)

    def _carry_out(self, command: Command, pull: Pull | None) -> Reply:
        if isinstance(command, grammar.Label):
            return self._label(command, pull)
        assert pull
        match command:
            case grammar.Cancel():
                return self._cancel(pull)
            case grammar.Revert():
                return self._revert(command, pull)
            case grammar.Rebase():
                return self._rebase(command, pull)
            case grammar.CherryPick():
                return backports.by_command(self._hub, pull, command, self._said.user)
            case grammar.Rerun():
                return self._rerun(command, pull)
            case grammar.Triage():
                return Reply("done", triage_report(self._hub, pull.number))
            case grammar.Merge() | grammar.Help():
                raise AssertionError(command)
        assert_never(command)

    def _cancel(self, pull: Pull) -> Reply:
        asking.cancel(self._hub, pull.number, self._said.user, self._said.comment.id)
        merges.advance(self._hub, Focus([pull.number]))
        if pulls.get(self._hub.github, pull.number).merged:
            raise Refusal(f"#{pull.number} has already been merged. Use `revert` to take it back.")
        if asking.is_in_githubs_queue(self._hub, pull.number):
            raise Refusal(f"#{pull.number} was passed on to GitHub's merge queue. If it is still there, take it out.")
        return Reply("done", "✅ The bot holds no merge for this pull request any more.")

    def _revert(self, command: grammar.Revert, pull: Pull) -> Reply:
        ask = reverting.Ask(self._said.comment.id, self._said.user, command.message, command.classification)
        result = reverting.revert(self._hub, pull, ask)
        what, branch = ", ".join(f"#{number}" for number in result.prs), markdown.code(result.branch)
        if result.through:
            return Reply("done", f"✅ Opened #{result.through} to revert {what}, since {branch} takes no direct push.")
        batches.test_landed(self._hub, result.branch)
        reason = f"{markdown.escape(command.message)} (`{command.classification}`)"
        return Reply("done", f"✅ Reverted {what} on {branch}, in {result.commit}: {reason}")

    def _rebase(self, command: grammar.Rebase, pull: Pull) -> Reply:
        hub = self._hub

        def attempt() -> rebasing.Rebased:
            return rebasing.rebase(hub, pulls.get(hub.github, pull.number), command.branch, command.base)

        result = until_uncontended(attempt)
        merges.advance(hub, Focus(list(result.heads)))
        what = ", ".join(f"#{number}" for number in sorted(result.heads))
        return Reply(
            "done", f"✅ Rebased {what}: up to date with {markdown.code(result.onto.name)} at {result.onto.tip}."
        )

    def _label(self, command: grammar.Label, pull: Pull | None) -> Reply:
        hub, names = self._hub, list(command.names)
        if (existing := labels.existing(hub.github)) is not None:
            spellings = {name.lower(): name for name in existing}
            if unknown := [name for name in names if name.lower() not in spellings]:
                raise Refusal(f"The repository has no label {', '.join(unknown)}. Check the spelling, or create it.")
            names = [spellings[name.lower()] for name in names]
        pulls.add_labels(hub.github, self._said.number, names)
        if pull:  # A label that a workflow's own token puts on starts no job.
            pull = pulls.get(hub.github, pull.number)
            for name in names:
                backports.by_label(hub, pull, name, self._said.user)
            if pull.state == "open":
                upkeep.check(hub, pull)
        return Reply("done", f"✅ Labelled {', '.join(map(markdown.code, names))}.")

    def _rerun(self, command: grammar.Rerun, pull: Pull) -> Reply:
        if command.flaky:
            result = rerunning.flaky(self._hub, pull)
        else:
            result = rerunning.failed(self._hub, pull, self._said.comment.created_at)
        if not result.started:
            return Reply("refused", replies.with_reasons("❌ Nothing to rerun.", result.left or ["No job has failed."]))
        headline = f"✅ Rerunning what failed in {', '.join(map(markdown.code, result.started))}."
        return Reply("done", replies.with_reasons(headline, result.left))


def triage_report(hub: Hub, number: int) -> str:
    hub.branch(hub.trunk_name)
    report = judge_pull(hub.project, number, progress=hub.tell)
    viable_branch = triage_options.settings_of(hub.project).viable_branch
    return triage_comment.render(report, viable_branch, site_options.links(hub.project, number))
