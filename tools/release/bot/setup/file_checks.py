"""What `doctor` can tell from the checkout alone."""

import json
from collections.abc import Iterator, Sequence

from ... import templates
from ...errors import ReleaseError
from ...git import objects
from ...github.actions import BOT_WORKFLOW
from ...github.triggers import mapping, selects
from ...github.workflow_files import Workflow
from ...globs import selects as covers
from ...hygiene import options as hygiene_options
from ...merging import options as merge_options
from ...merging import rules
from ...project import Project
from ...workflows.merges import batches
from ..options import settings_of
from . import workflow as own
from .findings import Finding

_EVENTS = ("issue_comment", "pull_request_target", "schedule")
_WRITES = ("actions", "contents", "issues", "pull-requests", "statuses")
_AGAIN = "Run `rlrelease init --workflows`."
_MOST_NAMED = 3


def about_workflow(project: Project, workflows: Sequence[Workflow]) -> Iterator[Finding]:
    if (bot := next((each for each in workflows if each.name == BOT_WORKFLOW), None)) is None:
        yield Finding("workflows", "missing", f"No workflow is named {BOT_WORKFLOW}. {_AGAIN}")
        return
    problems = [f"{bot.path} does not run on `{event}`. {_AGAIN}" for event in _EVENTS if event not in bot.events]
    patterns = bot.events.get("workflow_run", {}).get("workflows", [])
    for each in own.to_follow(workflows):
        if not selects(patterns, each.name):
            problems.append(f"{bot.path} does not follow {each.name}, so merges would wait for the schedule. {_AGAIN}")
    mention = settings_of(project).mention
    conditions = [str(job.get("if", "")) for job in bot.jobs]
    if all("comment.body" in each and f"'{mention}'" not in each for each in conditions):
        problems.append(f"{bot.path} skips the comments that say {mention}. {_AGAIN}")
    if _checks_out_a_pull_request(bot):
        problems.append(f"{bot.path} may write, and checks out a pull request's code. Take out the checkout's `ref`.")
    yield from (Finding("workflows", "missing", problem) for problem in problems)
    if not problems:
        yield Finding("workflows", "ok", f"{bot.path} runs on every event that the bot needs.")
    granted = [bot.permissions_of(job) for job in bot.jobs]
    lacking = [name for name in _WRITES if not any(_grants(each, name) for each in granted)]
    if lacking:
        yield Finding("permissions", "missing", f"{bot.path} lacks write permission for {', '.join(lacking)}. {_AGAIN}")
    else:
        yield Finding("permissions", "ok", f"{bot.path} has the permissions that the bot needs.")


def about_filters(project: Project, workflows: Sequence[Workflow], trunk: str) -> Iterator[Finding]:
    tests = [each for each in workflows if each.tests(trunk)]
    if not tests:
        yield Finding("branch filters", "note", f"No workflow tests pull requests into {trunk}.")
        return
    release = _sample_release(project)
    found = []
    for each in tests:
        if not each.tests("gh/someone/1/base") and not each.runs_on("push", "gh/someone/1/head"):
            found.append(f'{each.path} does not test stacks. Add "gh/*/*/base" to `on.pull_request.branches`.')
        if release and not each.tests(release):
            found.append(f"{each.path} does not test backports, to a branch such as {release}. Widen its filter.")
    yield from (Finding("branch filters", "missing", message) for message in found)
    if not found:
        yield Finding("branch filters", "ok", "The workflows for pull requests also test stacks and backports.")
    for each in tests:
        if each.runs_on("push", trunk) and not each.can_be_dispatched:
            message = (
                f"{each.path} lacks `workflow_dispatch`, so with a workflow's own token it will not run after a merge."
            )
            yield Finding("workflows", "note", message)


def about_queue(project: Project, workflows: Sequence[Workflow], trunk: str) -> Iterator[Finding]:
    settings = merge_options.settings_of(project)
    if not settings.queue:
        return
    chosen = batches.testing(workflows, settings, trunk)
    for name in sorted(set(settings.workflows or ()) - {each.path.rpartition("/")[2] for each in chosen}):
        yield Finding("workflows", "missing", f"`workflows` in [merge] names {name}, which is no workflow.")
    for each in chosen:
        if not each.can_be_dispatched:
            message = f"The queue cannot start {each.path}. Give it `workflow_dispatch`, with no required input."
            yield Finding("workflows", "missing", message)
        elif each.asks_to_write:
            yield Finding(
                "permissions", "missing", f"{each.path} may write, and the queue runs it on code that has not landed."
            )
        else:
            yield Finding("workflows", "ok", f"The queue tests its batches with {each.path}.")
    for each in workflows:
        if each.tests(trunk) and each not in chosen:
            yield Finding(
                "workflows", "note", f"The queue leaves out {each.path}. Set `workflows` in [merge] to choose."
            )
    if not chosen:
        message = f"No workflow tests the queue's batches. Another CI must test {batches.PREFIX}{trunk}."
        yield Finding("workflows", "unknown", message)


def about_settings(project: Project) -> Iterator[Finding]:
    for read in (settings_of, merge_options.settings_of, hygiene_options.settings_of):
        try:
            read(project)
        except ReleaseError as error:
            yield Finding("rules", "missing", str(error))


def about_rules(project: Project) -> Iterator[Finding]:
    file = project.repo.root / rules.FILE
    if not file.exists():
        yield Finding("rules", "ok", f"With no {rules.FILE}, anyone with write access can approve any change.")
        return
    try:
        found = rules.parse(file.read_bytes())
    except ReleaseError as error:
        yield Finding("rules", "missing", str(error))
        return
    paths = objects.list_tree(project.repo, "HEAD") if project.repo.find("HEAD") else {}
    if left := [path for path in paths if not any(covers(rule.patterns, path) for rule in found)]:
        named = ", ".join(left[:_MOST_NAMED])
        yield Finding(
            "rules", "missing", f"No merge rule covers {len(left):,} of the files, such as {named}. Add one for `**`."
        )
    else:
        yield Finding("rules", "ok", f"The rules in {rules.FILE} cover every file.")


def _grants(permissions: object, name: str) -> bool:
    return permissions == "write-all" or mapping(permissions).get(name) == "write"


def _checks_out_a_pull_request(workflow: Workflow) -> bool:
    steps = [mapping(step) for job in workflow.jobs for step in job.get("steps") or ()]
    options = [
        json.dumps(step.get("with", {})) for step in steps if str(step.get("uses")).startswith("actions/checkout")
    ]
    return any(word in text for text in options for word in ("head", "refs/pull", "merge_commit"))


def _sample_release(project: Project) -> str | None:
    try:
        return templates.fill(project.branch_template, templates.Values("1.2.3"))
    except (ReleaseError, KeyError):
        return None
