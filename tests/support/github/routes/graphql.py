"""The GraphQL reads that ghstack makes, and marking drafts. Every field is sent, whichever were asked for."""

from ..routing import found, route
from ..server import Response


@route("POST", "/graphql")
def query(call):
    text, variables = call.request.json["query"], call.request.json.get("variables") or {}
    if "markPullRequestReadyForReview" in text or "convertPullRequestToDraft" in text:
        slug, _, number = variables["id"].partition("#")
        found(call.github.repos[slug].pulls.get(int(number))).draft = "convertPullRequestToDraft" in text
        return {"data": {}}
    if text.lstrip().startswith("mutation"):
        return Response(200, {"errors": [{"message": "The fake lacks this mutation."}]})
    repo = found(call.github.repos.get(variables.get("repo_id") or f"{variables['owner']}/{variables['name']}"))
    answer = {"id": repo.slug, "isFork": False}
    if "defaultBranchRef" in text:
        answer["defaultBranchRef"] = {"name": repo.bare.git("symbolic-ref", "--short", "HEAD")}
    if "number" in variables:
        pull = found(repo.pulls.get(variables["number"]))
        answer["pullRequest"] = {
            "id": f"{repo.slug}#{pull.number}",
            "headRefName": pull.head,
            "baseRefName": pull.base,
            "closed": pull.state == "closed",
            "title": pull.title,
            "body": pull.body or "",
        }
    return {"data": {"node" if "repo_id" in variables else "repository": answer}}
