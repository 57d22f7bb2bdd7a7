import hashlib
import re

from ..routing import Refused, found, invalid, route
from ..server import Response


def files(repo, release_id):
    """The contents of a release's assets, by name."""
    return {asset["name"]: repo.records["contents"][asset["id"]] for asset in _assets(repo, release_id).values()}


@route("GET", "/repos/{owner}/{repo}/releases")
def listing(call):
    releases = reversed(call.repo.records["releases"].values())
    return call.page([release for release in releases if call.login or not release["draft"]])


@route("POST", "/repos/{owner}/{repo}/releases")
def create(call):
    # As on GitHub, nothing stops a second draft for the same tag.
    fields, key = call.request.json, next(call.github.ids)
    if len(fields.get("body", "")) > 125_000:
        raise invalid("body is too long (maximum is 125000 characters)")
    call.repo.records["releases"][key] = {
        "id": key,
        "draft": False,
        "prerelease": False,
        "html_url": f"{call.repo.url}/releases/tag/untagged-{key}",
        "upload_url": f"{call.github.url}/api/uploads/repos/{call.repo.slug}/releases/{key}/assets{{?name,label}}",
        **fields,
    }
    return Response(201, call.repo.records["releases"][key])


@route("DELETE", "/repos/{owner}/{repo}/releases/{release_id}")
def delete(call, release_id):
    found(call.repo.records["releases"].pop(release_id, None))
    return Response(204)


@route("GET", "/repos/{owner}/{repo}/releases/{release_id}/assets")
def list_assets(call, release_id):
    return call.page(list(_assets(call.repo, release_id).values()))


@route("POST", "/repos/{owner}/{repo}/releases/{release_id}/assets")
def upload(call, release_id):
    name, content = re.sub(r"[^\w+.-]", ".", call.request.query["name"]), call.request.body
    if "Content-Length" not in call.request.headers:
        raise Refused(400, "Bad Content-Length")
    if name in files(call.repo, release_id):
        raise Refused(422, "Validation Failed", {"resource": "ReleaseAsset", "code": "already_exists", "field": "name"})
    key, digest = next(call.github.ids), f"sha256:{hashlib.sha256(content).hexdigest()}"
    asset = {"id": key, "name": name, "size": len(content), "state": "uploaded", "digest": digest}
    _assets(call.repo, release_id)[key] = asset
    call.repo.records["contents"][key] = content
    return Response(201, asset)


@route("GET", "/repos/{owner}/{repo}/releases/assets/{asset_id}")
def get_asset(call, asset_id):
    asset = _holder(call.repo, asset_id)[asset_id]
    wants_content = call.request.headers["Accept"] == "application/octet-stream"
    return call.redirect_to(call.repo.records["contents"][asset_id]) if wants_content else asset


@route("DELETE", "/repos/{owner}/{repo}/releases/assets/{asset_id}")
def delete_asset(call, asset_id):
    del _holder(call.repo, asset_id)[asset_id]
    return Response(204)


def _assets(repo, release_id):
    found(repo.records["releases"].get(release_id))
    return repo.records["assets"].setdefault(release_id, {})


def _holder(repo, asset_id):
    return found(next((assets for assets in repo.records["assets"].values() if asset_id in assets), None))
