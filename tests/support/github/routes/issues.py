"""Issues, which share their numbers and their listing with pull requests."""

from datetime import UTC, datetime

from ..routing import found, invalid, route, user
from ..server import Response


def add(repo, title, body=None, labels=(), login="maintainer", association="MEMBER"):
    number = max([*repo.pulls, *repo.records["issues"]], default=repo.first_number - 1) + 1
    repo.records["issues"][number] = {
        "number": number,
        "html_url": f"{repo.url}/issues/{number}",
        "title": title,
        "body": body,
        "state": "open",
        "state_reason": None,
        "closed_at": None,
        "user": user(login),
        "author_association": association,
        "labels": [{"name": name} for name in labels],
    }
    return repo.records["issues"][number]


def add_event(repo, number, kind, login, **fields):
    event = {"event": kind, "actor": user(login), "created_at": repo.now(), **fields}
    repo.records["issue events"].setdefault(number, []).append(event)


def as_json(repo, number):
    pull = repo.pulls.get(number)
    return _of_pull(repo, pull) if pull else found(repo.records["issues"].get(number))


def _of_pull(repo, pull):
    return {
        "number": pull.number,
        "state": pull.state,
        "title": pull.title,
        "body": pull.body,
        "labels": [{"name": name} for name in pull.labels],
        "pull_request": {"html_url": f"{repo.url}/pull/{pull.number}"},
    }


@route("GET", "/repos/{owner}/{repo}/issues")
def listing(call):
    state, labels = call.request.query.get("state", "open"), call.request.query.get("labels")
    wanted = set(labels.lower().split(",")) if labels else set()
    every = [*(_of_pull(call.repo, pull) for pull in call.repo.pulls.values()), *call.repo.records["issues"].values()]
    every = [issue for issue in every if wanted <= {label["name"].lower() for label in issue["labels"]}]
    chosen = [issue for issue in every if state in ("all", issue["state"])]
    return call.page(sorted(chosen, key=lambda issue: -issue["number"]))


@route("GET", "/repos/{owner}/{repo}/issues/{issue_number}")
def get(call, issue_number):
    return as_json(call.repo, issue_number)


@route("GET", "/repos/{owner}/{repo}/issues/{issue_number}/events")
def events(call, issue_number):
    return call.page(call.repo.records["issue events"].get(issue_number, []))


@route("POST", "/repos/{owner}/{repo}/issues")
def create(call):
    """Without push access, which a login in `records["readers"]` lacks, the labels are dropped in silence."""
    fields = call.request.json
    if not 0 < len(fields["title"]) <= 256 or len(fields.get("body") or "") > 65_536:
        raise invalid("The title is blank or too long, or the body is too long.")
    labels = () if call.login in call.repo.records["readers"] else fields.get("labels", ())
    return Response(201, add(call.repo, fields["title"], fields.get("body"), labels, call.login))


@route("PATCH", "/repos/{owner}/{repo}/issues/{issue_number}")
def edit(call, issue_number):
    issue, fields = found(call.repo.records["issues"].get(issue_number)), call.request.json
    if fields.get("state", issue["state"]) != issue["state"]:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        closed_at = now if fields["state"] == "closed" else None
        issue.update(state=fields["state"], state_reason=fields.get("state_reason"), closed_at=closed_at)
    return issue
