from ..routing import Refused, route, user

_MERGE_SETTINGS = {"merge": "allow_merge_commit", "rebase": "allow_rebase_merge", "squash": "allow_squash_merge"}


def merge_methods(repo):
    return repo.records["settings"].get("merge methods", tuple(_MERGE_SETTINGS))


@route("GET", "/user")
def whoami(call):
    if call.login is None:
        raise Refused(401, "Requires authentication")
    if call.login.endswith("[bot]"):
        raise Refused(403, "Resource not accessible by integration")
    return user(call.login)


@route("GET", "/repos/{owner}/{repo}/activity")
def activity(call):
    """Only the last push to one branch."""
    ref = call.request.query["ref"]
    time = call.repo.pushed_at(ref.removeprefix("refs/heads/"))
    return call.page([{"ref": ref, "timestamp": time, "activity_type": "push"}] if time else [])


@route("GET", "/repos/{owner}/{repo}")
def get(call):
    owner, name = call.repo.slug.split("/")
    return {
        "name": name,
        "full_name": call.repo.slug,
        "owner": user(owner),
        "html_url": call.repo.url,
        "fork": False,
        **{setting: method in merge_methods(call.repo) for method, setting in _MERGE_SETTINGS.items()},
        "default_branch": call.repo.bare.git("symbolic-ref", "--short", "HEAD"),
    }
