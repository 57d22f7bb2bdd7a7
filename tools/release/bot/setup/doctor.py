"""`doctor`: what the bot lacks, in the checkout's files and in the repository's settings on GitHub. It only reads."""

from collections.abc import Iterator, Sequence

from ...errors import ReleaseError
from ...github import access, checks, protection, settings
from ...github.actions import BOT_WORKFLOW
from ...github.client import GitHub
from ...github.errors import GitHubError
from ...github.workflow_files import Workflow
from ...merging import rules
from ...project import Project
from ...workflows.hub import workflows_at
from . import file_checks
from . import workflow as own
from .findings import Diagnosis, Finding

_OWN_TOKENS = ("RLBOT_TOKEN", "RLBOT_PRIVATE_KEY")


def diagnose(project: Project) -> Diagnosis:
    if not (found := list(file_checks.about_settings(project))):
        workflows, trunk = own.in_checkout(project.repo.root), project.trunk.name
        found += file_checks.about_workflow(project, workflows)
        found += _about_trunk(project, workflows)
        found += file_checks.about_filters(project, workflows, trunk)
        found += file_checks.about_queue(project, workflows, trunk)
        found += file_checks.about_rules(project)
        found += _on_github(project, workflows)
    return Diagnosis(not any(each.status == "missing" for each in found), tuple(found))


def _about_trunk(project: Project, workflows: Sequence[Workflow]) -> Iterator[Finding]:
    name = project.trunk.name
    pushed = project.tips(name)[1]
    if pushed and _bot(workflows) and not _bot(workflows_at(project.repo, pushed)):
        yield Finding(
            "workflows", "missing", f"The bot's workflow is not on {project.remote}/{name} yet. Merge it there."
        )


def _bot(workflows: Sequence[Workflow]) -> Workflow | None:
    return next((each for each in workflows if each.name == BOT_WORKFLOW), None)


def _on_github(project: Project, workflows: Sequence[Workflow]) -> list[Finding]:
    if (github := project.github) is None:
        return [Finding("tokens", "missing", "This clone has no remote on GitHub. Add one, or set GITHUB_REPOSITORY.")]
    try:
        github.require_token()
    except GitHubError as error:
        return [Finding("tokens", "missing", f"The repository's settings were not read. {error}")]
    try:
        return [
            *_about_tokens(github, workflows),
            *_about_branch(github, workflows, project.trunk.name),
            *_about_approvers(project, github),
        ]
    except GitHubError as error:
        if error.status != 401:
            raise
        return [Finding("tokens", "missing", str(error))]


def _about_tokens(github: GitHub, workflows: Sequence[Workflow]) -> Iterator[Finding]:
    hidden = "Only an admin's token can read"
    secrets = settings.secret_names(github)
    has_own = secrets is not None and any(name in secrets for name in _OWN_TOKENS)
    if has_own:
        yield Finding("tokens", "ok", "The bot has a token of its own, so its pushes start workflows.")
    elif secrets is None:
        yield Finding("tokens", "unknown", f"{hidden} whether the bot has a token of its own.")
    else:
        limits = "It cannot push to forks or change workflows, and the runs of its pull requests wait for approval"
        yield Finding("tokens", "note", f"The bot uses its workflow's token. {limits}. Add an app, or RLBOT_TOKEN.")
    may_open = has_own or settings.workflows_may_open_pulls(github)
    if may_open is None:
        yield Finding(
            "permissions", "unknown", f"{hidden} whether workflows may open pull requests, as backports need."
        )
    elif not may_open:
        where = 'Turn on "Allow GitHub Actions to create and approve pull requests" in the settings for Actions'
        yield Finding("permissions", "missing", f"Workflows may not open pull requests, as backports need. {where}.")
    if (bot := _bot(workflows)) and f"vars.{own.SOURCE_VARIABLE}" in str(bot.document):
        variables = settings.variable_names(github)
        if variables is None:
            yield Finding("workflows", "unknown", f"{hidden} whether the variable {own.SOURCE_VARIABLE} is set.")
        elif own.SOURCE_VARIABLE not in variables:
            advice = f"Set the variable {own.SOURCE_VARIABLE} to git+URL@COMMIT"
            yield Finding(
                "workflows", "missing", f"The workflow does not know where to install rlrelease from. {advice}."
            )


def _about_branch(github: GitHub, workflows: Sequence[Workflow], trunk: str) -> Iterator[Finding]:
    branch = protection.rules_of(github, trunk)
    if required := checks.required(github, trunk):
        yield Finding("rules", "ok", f"{trunk} requires {', '.join(required)}.")
    else:
        yield Finding("rules", "note", f"{trunk} requires no check, so a merge waits only for those that have started.")
    if branch.partly_hidden:
        yield Finding("rules", "unknown", f"Only an admin's token can read all of the protection of {trunk}.")
    if branch.requires_pull:
        yield Finding(
            "rules", "note", f"{trunk} takes no direct push, so stacks and reverts go through a pull request."
        )
    for each in workflows if branch.has_merge_queue else ():
        if each.always_tests(trunk) and "merge_group" not in each.events:
            yield Finding(
                "branch filters", "missing", f"GitHub's merge queue does not start {each.path}. Add `merge_group`."
            )


def _about_approvers(project: Project, github: GitHub) -> Iterator[Finding]:
    try:
        found = rules.parse((project.repo.root / rules.FILE).read_bytes())
    except (FileNotFoundError, ReleaseError):
        return
    names = dict.fromkeys(name.removeprefix("@") for rule in found for name in rule.approved_by)
    people = [name for name in names if "/" not in name]
    try:
        writers = github.concurrently(lambda name: access.can_write(github, name), people)
    except GitHubError as error:
        if error.status != 403:
            raise
        yield Finding("rules", "unknown", "This token cannot read whether the rules' approvers have write access.")
        return
    if lacking := [name for name, can_write in zip(people, writers, strict=True) if not can_write]:
        message = f"The merge rules name {', '.join(lacking)}, whose approval cannot count without write access."
        yield Finding("rules", "missing", message)
    if len(people) < len(names):
        yield Finding("tokens", "note", "The merge rules name teams, which a workflow's own token cannot read.")
