"""Draft releases and their files. Every step looks for its earlier work, so running it again finishes the job."""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from .errors import GitHubError
from .markdown import fit

if TYPE_CHECKING:
    from .client import GitHub

LONGEST_BODY = 125_000
_ONE_PAGE = 100


class Asset(msgspec.Struct, frozen=True):
    id: int
    name: str
    size: int
    state: str = "uploaded"
    digest: str | None = None


class Release(msgspec.Struct, frozen=True):
    id: int
    tag_name: str
    draft: bool
    html_url: str
    upload_url: str


def find(github: GitHub, tag: str) -> Release | None:
    # GitHub's look-up by tag leaves out drafts.
    return next((release for release in github.each("releases", Release) if release.tag_name == tag), None)


def draft(
    github: GitHub, tag: str, *, title: str, body: str, assets: Sequence[Path] = (), prerelease: bool = False
) -> Release:
    """Make sure that `tag` has a release with these files. One that exists keeps its text, which may be edited."""
    github.require_token()
    fields = {"tag_name": tag, "name": title, "body": fit(body, LONGEST_BODY), "draft": True, "prerelease": prerelease}
    if (release := find(github, tag)) is None:
        made = github.create_once(lambda: github.post("releases", fields, Release), lambda: find(github, tag))
        release = _unless_twin(github, made)
    for file in assets:
        _attach(github, release, file)
    return release


def _unless_twin(github: GitHub, made: Release) -> Release:
    """GitHub allows many drafts for a tag. Of two jobs that make one at once, the second gives up its own."""
    newest = islice(github.each("releases", Release), _ONE_PAGE)
    first = min([made, *(each for each in newest if each.tag_name == made.tag_name)], key=lambda each: each.id)
    if first.id != made.id:
        github.delete(f"releases/{made.id}")
    return first


def _attach(github: GitHub, release: Release, file: Path) -> None:
    def earlier() -> Asset | None:
        listed = github.each(f"releases/{release.id}/assets", Asset)
        asset = next((asset for asset in listed if _stored_name(asset.name) == _stored_name(file.name)), None)
        if asset is None:
            return None
        if asset.state != "uploaded":
            # A broken upload leaves a stub that holds on to the name.
            github.delete(f"releases/assets/{asset.id}")
            return None
        if not _holds(github, asset, file):
            raise GitHubError(
                f"The release of {release.tag_name} already has a different {asset.name}. "
                f"Delete that file at {release.html_url} if it is wrong, then run the command again."
            )
        return asset

    if earlier() is not None:
        return
    stored = github.create_once(lambda: github.upload(release.upload_url, file, Asset), earlier)
    if stored.state != "uploaded" or not _holds(github, stored, file):
        github.delete(f"releases/assets/{stored.id}")
        raise GitHubError(f"GitHub did not store {file.name} as it was sent. Run the command again.")


def _stored_name(name: str) -> str:
    """A name without what GitHub may rewrite in it, such as the `!` of a version's epoch."""
    return re.sub(r"[^\w-]+", ".", name, flags=re.ASCII).strip(".")


def _holds(github: GitHub, asset: Asset, file: Path) -> bool:
    if asset.size != file.stat().st_size:
        return False
    if asset.digest:
        return asset.digest == _digest(file)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "asset")
        github.download(f"releases/assets/{asset.id}", copy, limit=asset.size, accept="application/octet-stream")
        return _digest(copy) == _digest(file)


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
