"""Branch protection and rulesets, and merging pull requests under them."""

import tempfile
from pathlib import Path

from ..routing import Refused, found, route
from ..server import Response
from .repos import merge_methods

_METHOD_NAMES = {"merge": "Merge commits", "rebase": "Rebase merges", "squash": "Squash merges"}


def protect(repo, branch, approvals=0, visible=True, enforce_admins=True, reviews=None, switches=()):
    """Require pull requests. Unless the protection is `visible`, the token is no admin's and cannot read it.

    `reviews` holds more fields of the rule for reviews. `switches` names others, such as `required_signatures`.
    Without `enforce_admins`, the token is let past all of them.
    """
    repo.records["pull protection"][branch] = {
        "approvals": approvals,
        "visible": visible,
        "enforced": enforce_admins,
        "reviews": reviews or {},
        "switches": switches,
    }
    _guard(repo)


def add_rule(repo, branch, kind, bypassed=False, **parameters):
    """Add a rule of a ruleset. Anyone can read it, and it is listed even if the token may bypass it."""
    rule = {"type": kind, **({"parameters": parameters} if parameters else {})}
    repo.records["rules"].setdefault(branch, []).append(rule)
    if not bypassed:
        repo.records["binding rules"].setdefault(branch, []).append(rule)
    _guard(repo)


def _binding(repo, branch):
    """The rules that hold for the token, with the branch's protection put as a ruleset's rules."""
    rules = list(repo.records["binding rules"].get(branch, []))
    if (rule := repo.records["pull protection"].get(branch)) and rule["enforced"]:
        rules.append({"type": "pull_request", "parameters": {"required_approving_review_count": rule["approvals"]}})
        rules += [{"type": switch} for switch in rule["switches"]]
    return rules


def _guard(repo):
    def takes_no_push(branch):
        return any(rule["type"] != "required_linear_history" for rule in _binding(repo, branch))

    repo.forbid_pushes(*filter(takes_no_push, {*repo.records["pull protection"], *repo.records["rules"]}))


@route("GET", "/repos/{owner}/{repo}/branches/{branch}/protection")
def protection(call, branch):
    rule = call.repo.records["pull protection"].get(branch)
    if not rule and (contexts := call.repo.records["protection"].get(branch)):
        checks = [{"context": context, "app_id": None} for context in contexts]
        return {"required_status_checks": {"contexts": contexts, "checks": checks}}
    if not (rule and rule["visible"]):
        raise Refused(404, "Not Found" if rule else "Branch not protected")
    return {
        "required_pull_request_reviews": {"required_approving_review_count": rule["approvals"], **rule["reviews"]},
        "enforce_admins": {"enabled": rule["enforced"]},
        "allow_force_pushes": {"enabled": False},
        **{switch: {"enabled": True} for switch in rule["switches"]},
    }


@route("PUT", "/repos/{owner}/{repo}/pulls/{pull_number}/merge")
def merge(call, pull_number):
    repo, fields = call.repo, call.request.json
    pull, method = found(repo.pulls.get(pull_number)), fields.get("merge_method", "merge")
    if pull.state != "open" or pull.draft:
        raise Refused(405, "Pull Request is not mergeable")
    if method not in merge_methods(repo):
        raise Refused(405, f"{_METHOD_NAMES[method]} are not allowed on this repository.")
    if fields.get("sha", pull.head_sha) != pull.head_sha:
        raise Refused(409, "Head branch was modified. Review and try the merge again.")
    for rule in _binding(repo, pull.base):
        if violation := _violation(repo, pull, method, rule["type"], rule.get("parameters", {})):
            raise Refused(405, violation)
    with tempfile.TemporaryDirectory() as folder:
        work = repo.bare.clone(Path(folder), "--branch", pull.base)
        _combine(work, pull, method, fields.get("commit_message", ""))
        repo.bare.git("fetch", "-q", work.path, f"HEAD:refs/heads/{pull.base}")
        pull.state, pull.merge_commit = "closed", work.sha("HEAD")
    return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}


@route("PUT", "/repos/{owner}/{repo}/pulls/{pull_number}/merge-async")
def enqueue(call, pull_number):
    """Only for the merge queue. `records["merge queue"][number]` is the head that it holds."""
    pull, fields = found(call.repo.pulls.get(pull_number)), call.request.json
    assert fields["merge_action"] == "merge_queue"
    if pull.state != "open" or pull.draft or fields.get("sha", pull.head_sha) != pull.head_sha:
        return Response(400, {"status": "failed", "details": {"message": "Pull request is not ready to be merged."}})
    if pull_number in call.repo.records["merge queue"]:
        return enqueued(call, pull_number, "")
    call.repo.records["merge queue"][pull_number] = pull.head_sha
    details = {"message": "Merge request enqueued.", "uuid": f"uuid-{pull_number}", "expected_head_sha": pull.head_sha}
    return Response(202, {"status": "pending", "details": details})


@route("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/merge-async/{uuid}")
def enqueued(call, pull_number, uuid):
    found(call.repo.records["merge queue"].get(pull_number))
    return {"status": "enqueued", "details": {"message": "Pull request was added to the merge queue."}}


def _violation(repo, pull, method, kind, parameters):
    needed = parameters.get("required_approving_review_count", 0)
    if sum(review["state"] == "APPROVED" for review in repo.records["reviews"].get(pull.number, [])) < needed:
        return f"At least {needed} approving review is required by reviewers with write access."
    if method not in parameters.get("allowed_merge_methods", [method]):
        return f"{_METHOD_NAMES[method]} are not allowed on this repository."
    if kind == "merge_queue":
        return "Changes must be made through the merge queue"
    if (kind, method) == ("required_linear_history", "merge"):
        return "This branch must not contain merge commits."
    if (kind, method) == ("required_signatures", "rebase"):
        return "Base branch requires signed commits. Rebase merges cannot be automatically signed by GitHub"
    if (kind, method) == ("required_signatures", "merge") and "\ngpgsig" not in repo.bare.git(
        "cat-file", "-p", pull.head
    ):
        return "Commits must have verified signatures."
    return None


def _combine(work, pull, method, message):
    work.git("config", "user.name", "GitHub")
    work.git("config", "user.email", "noreply@github.com")
    if method == "rebase":
        work.git("cherry-pick", f"HEAD..{pull.head_sha}")
    elif method == "merge":
        work.git("merge", "--no-ff", "-m", f"Merge pull request #{pull.number} from {pull.head}", pull.head_sha)
    else:
        work.git("merge", "--squash", pull.head_sha)
        work.commit(f"{pull.title} (#{pull.number})\n\n{message}")
