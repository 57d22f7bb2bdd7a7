from ..routing import found, invalid, route, user
from ..server import Response


def _side(slug, branch, sha):
    return {"ref": branch, "sha": sha, "label": f"{slug.partition('/')[0]}:{branch}", "repo": {"full_name": slug}}


def _head(repo, pull):
    """`records["forks"][number] = "owner/name"` shows a pull request as coming from that fork."""
    return _side(repo.records["forks"].get(pull.number, repo.slug), pull.head, pull.head_sha)


def as_json(repo, pull):
    return {
        "number": pull.number,
        "node_id": f"{repo.slug}#{pull.number}",
        "html_url": f"{repo.url}/pull/{pull.number}",
        "state": pull.state,
        "title": pull.title,
        "body": pull.body,
        "draft": pull.draft,
        "user": user(pull.author),
        "labels": [{"name": name} for name in pull.labels],
        "requested_reviewers": [user(login) for login in pull.reviewers],
        "requested_teams": [{"slug": slug} for slug in pull.teams],
        "head": _head(repo, pull),
        "base": _side(repo.slug, pull.base, pull.base_sha),
        "merged_at": "2025-01-01T00:00:00Z" if pull.merged else None,
        "merge_commit_sha": pull.merge_commit,
    }


@route("GET", "/repos/{owner}/{repo}/pulls")
def listing(call):
    query = call.request.query
    state, head = query.get("state", "open"), query.get("head", "")
    pulls = [pull for pull in reversed(call.repo.pulls.values()) if state in ("all", pull.state)]
    # GitHub ignores a head without its owner.
    pulls = [pull for pull in pulls if ":" not in head or head == _head(call.repo, pull)["label"]]
    return call.page([as_json(call.repo, pull) for pull in pulls if query.get("base") in (None, pull.base)])


@route("POST", "/repos/{owner}/{repo}/pulls")
def create(call):
    fields = call.request.json
    if not fields.get("title"):
        raise invalid("A title is required.")
    _check_lengths(fields)
    head = fields["head"].rpartition(":")[2]
    pull = call.repo.open_pull(
        head, fields["base"], fields["title"], fields.get("body"), call.login, fields.get("draft", False)
    )
    return Response(201, _in_full(call.repo, pull))


@route("GET", "/repos/{owner}/{repo}/pulls/{pull_number}")
def get(call, pull_number):
    return _in_full(call.repo, found(call.repo.pulls.get(pull_number)))


@route("PATCH", "/repos/{owner}/{repo}/pulls/{pull_number}")
def edit(call, pull_number):
    pull, fields = found(call.repo.pulls.get(pull_number)), call.request.json
    _check_lengths(fields)
    base, state = fields.get("base", pull.base), fields.get("state", pull.state)
    if state == "open" and pull.merged:
        raise invalid("A merged pull request cannot be reopened.")
    if base != pull.base and state == "closed":
        raise invalid("Cannot change the base branch of a closed pull request.")
    if state == "open" and (base, state) != (pull.base, pull.state):
        pull.head_sha, pull.base_sha = call.repo.comparable(pull.head, base)
    pull.base, pull.state = base, state
    pull.title, pull.body = fields.get("title", pull.title), fields.get("body", pull.body) or None
    return _in_full(call.repo, pull)


def _check_lengths(fields):
    for name, limit in (("title", 256), ("body", 65_536)):
        if len(fields.get(name) or "") > limit:
            raise invalid(f"{name} is too long (maximum is {limit} characters)")


def _in_full(repo, pull):
    """With what a listing leaves out."""
    may_push = pull.number in repo.records["editable forks"]
    return {**as_json(repo, pull), "merged": pull.merged, "maintainer_can_modify": may_push}


@route("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/commits")
def commits(call, pull_number):
    pull, git = found(call.repo.pulls.get(pull_number)), call.repo.bare.git
    shas = git("rev-list", "--reverse", f"{pull.base_sha}..{pull.head_sha}").split()
    return call.page([_commit(sha, *git("log", "-1", "--format=%ae %B", sha).partition(" ")[::2]) for sha in shas])


def _commit(sha, address, message):
    """LOGIN@example.invalid is that account's address, and any other is nobody's."""
    login, _, domain = address.partition("@")
    return {"sha": sha, "commit": {"message": message}, "author": user(login) if domain == "example.invalid" else None}
