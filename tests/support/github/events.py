"""The events that Actions would hand a job, as a name and a payload. `nox -s openapi` checks their schemas."""

import json

from .routes import issues, pulls
from .routing import user


def save(name, payload, file):
    """Write the event's file, and return the variables that a job would have."""
    file.write_text(json.dumps(payload))
    return {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": str(file)}


def _about(repo, login):
    return {"repository": {"full_name": repo.slug, "default_branch": "main"}, "sender": user(login)}


def comment(repo, made, action="created"):
    issue = issues.as_json(repo, int(made["issue_url"].rpartition("/")[2]))
    return "issue_comment", {
        "action": action,
        "issue": issue,
        "comment": {**made},
        **_about(repo, made["user"]["login"]),
    }


def pull(repo, number, action, login="maintainer", **fields):
    about = {"number": number, "pull_request": pulls.as_json(repo, repo.pulls[number])}
    return "pull_request_target", {"action": action, **about, **fields, **_about(repo, login)}


def issue(repo, number, action):
    return "issues", {"action": action, "issue": issues.as_json(repo, number), **_about(repo, "maintainer")}


def run_ended(repo, run):
    return "workflow_run", {"action": "completed", "workflow_run": run.as_json(), **_about(repo, "maintainer")}


def status(repo, sha, context, state):
    return "status", {"sha": sha, "context": context, "state": state, **_about(repo, "maintainer")}


def schedule(repo):
    return "schedule", {"schedule": "17,47 * * * *", "repository": _about(repo, "maintainer")["repository"]}
