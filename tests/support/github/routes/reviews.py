"""Reviews, and requests for them."""

from ..routing import found, invalid, route, user
from ..server import Response
from .pulls import as_json

STRANGER = "stranger"
"""The one login that is no collaborator."""


def add(repo, number, login, state, association=None):
    """Review a pull request as `login`: APPROVED, CHANGES_REQUESTED, COMMENTED or DISMISSED.

    To an app's token, a private member of the organisation has the `association` CONTRIBUTOR.
    """
    reviews = repo.records["reviews"].setdefault(number, [])
    association = association or ("NONE" if login == STRANGER else "COLLABORATOR")
    about = {"user": user(login), "author_association": association, "commit_id": repo.pulls[number].head_sha}
    reviews.append({"id": len(reviews) + 1, "state": state, "submitted_at": repo.now(), **about})


@route("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/reviews")
def listing(call, pull_number):
    found(call.repo.pulls.get(pull_number))
    return call.page(call.repo.records["reviews"].get(pull_number, []))


@route("GET", "/repos/{owner}/{repo}/collaborators/{username}/permission")
def permission(call, username):
    """`records["permissions"][login]` sets it. Anyone may read a public repository."""
    level = call.repo.records["permissions"].get(username, "read" if username == STRANGER else "write")
    return {"permission": level, "role_name": level, "user": user(username)}


@route("GET", "/orgs/{org}/teams/{team_slug}/memberships/{username}")
def membership(call, org, team_slug, username):
    """`records["teams"]["ORG/TEAM"]`, of any repository, lists the members."""
    teams = [repo.records["teams"].get(f"{org}/{team_slug}", ()) for repo in call.github.repos.values()]
    return found({"state": "active", "role": "member"} if any(username in team for team in teams) else None)


@route("POST", "/repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers")
def request(call, pull_number):
    pull, fields = found(call.repo.pulls.get(pull_number)), call.request.json
    people = fields.get("reviewers", [])
    if pull.author in people:
        raise invalid("Review cannot be requested from pull request author.")
    if STRANGER in people:
        raise invalid("Reviews may only be requested from collaborators.")
    pull.reviewers = list(dict.fromkeys([*pull.reviewers, *people]))
    pull.teams = list(dict.fromkeys([*pull.teams, *fields.get("team_reviewers", [])]))
    return Response(201, as_json(call.repo, pull))
