"""The settings for Actions. `records["secrets"]` and `records["variables"]` have the names as keys."""

from ..routing import Refused, route


def _require_admin(call):
    if call.repo.records["permissions"].get(call.login) != "admin":
        raise Refused(403, "Resource not accessible by personal access token")


def _names(call, kind, owner=""):
    _require_admin(call)
    return call.page([{"name": name} for name in call.repo.records[owner + kind]], kind)


@route("GET", "/repos/{owner}/{repo}/actions/secrets")
def secrets(call):
    return _names(call, "secrets")


@route("GET", "/repos/{owner}/{repo}/actions/organization-secrets")
def shared_secrets(call):
    return _names(call, "secrets", "shared ")


@route("GET", "/repos/{owner}/{repo}/actions/variables")
def variables(call):
    return _names(call, "variables")


@route("GET", "/repos/{owner}/{repo}/actions/organization-variables")
def shared_variables(call):
    return _names(call, "variables", "shared ")


@route("GET", "/repos/{owner}/{repo}/actions/permissions/workflow")
def workflow_permissions(call):
    _require_admin(call)
    allowed = call.repo.records["settings"].get("workflows may open pulls", False)
    return {"default_workflow_permissions": "read", "can_approve_pull_request_reviews": allowed}
