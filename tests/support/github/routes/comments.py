from ..routing import found, invalid, route, user
from ..server import Response


def add(github, repo, number, login, body):
    """Comment on a pull request as `login`."""
    key = next(github.ids)
    repo.records["comments"][key] = {
        "id": key,
        "html_url": f"{repo.url}/pull/{number}#issuecomment-{key}",
        "issue_url": f"{github.api_url}/repos/{repo.slug}/issues/{number}",
        "user": user(login),
        "body": body,
        "created_at": repo.now(),
    }
    return repo.records["comments"][key]


def on(repo, number):
    """A pull request's comments, oldest first."""
    return [comment for comment in repo.records["comments"].values() if comment["issue_url"].endswith(f"/{number}")]


@route("GET", "/repos/{owner}/{repo}/issues/{issue_number}/comments")
def listing(call, issue_number):
    found(call.repo.pulls.get(issue_number) or call.repo.records["issues"].get(issue_number))
    return call.page(on(call.repo, issue_number))


@route("POST", "/repos/{owner}/{repo}/issues/{issue_number}/comments")
def create(call, issue_number):
    found(call.repo.pulls.get(issue_number) or call.repo.records["issues"].get(issue_number))
    return Response(201, add(call.github, call.repo, issue_number, call.login, _body(call)))


@route("GET", "/repos/{owner}/{repo}/issues/comments/{comment_id}")
def get(call, comment_id):
    return found(call.repo.records["comments"].get(comment_id))


@route("PATCH", "/repos/{owner}/{repo}/issues/comments/{comment_id}")
def edit(call, comment_id):
    # As on GitHub, whoever can write to the repository can edit anyone's comment.
    comment = get(call, comment_id)
    comment["body"] = _body(call)
    return comment


@route("DELETE", "/repos/{owner}/{repo}/issues/comments/{comment_id}")
def delete(call, comment_id):
    found(call.repo.records["comments"].pop(comment_id, None))
    return Response(204)


@route("POST", "/repos/{owner}/{repo}/issues/comments/{comment_id}/reactions")
def react(call, comment_id):
    """`records["reactions"][id]` has the contents, each once."""
    get(call, comment_id)
    content, given = call.request.json["content"], call.repo.records["reactions"].setdefault(comment_id, [])
    status = 200 if content in given else 201
    given[:] = dict.fromkeys([*given, content])
    return Response(status, {"content": content, "user": user(call.login)})


def _body(call):
    body = call.request.json["body"]
    if not body.strip():
        raise invalid("Body cannot be blank")
    if len(body) > 65_536:
        raise invalid("Body is too long (maximum is 65536 characters)")
    return body
