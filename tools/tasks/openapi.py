"""Fetching GitHub's OpenAPI descriptions, of its API and its webhooks, which GitHub publishes through npm."""

import shutil
import tarfile
import tempfile
from pathlib import Path

import nox

from . import lists

_MEMBER = "package/generated/api.github.com.json"


def description(session: nox.Session) -> Path:
    return _fetched(session, "openapi", lists.GITHUB_OPENAPI)


def webhooks(session: nox.Session) -> Path:
    return _fetched(session, "openapi-webhooks", lists.GITHUB_WEBHOOKS)


def _fetched(session: nox.Session, name: str, version: str) -> Path:
    """The one file that is needed, out of a package that unpacks to as much as 400 MB."""
    file = session.cache_dir.resolve() / f"github-{name}-{version}.json"
    if file.exists():
        return file
    if shutil.which("npm") is None:
        session.error("This session needs npm, to download GitHub's OpenAPI description.")
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        package = f"@octokit/{name}@{version}"
        session.run("npm", "pack", "--silent", "--pack-destination", folder, package, external=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            archive.extract(_MEMBER, folder, filter="data")
        Path(folder, _MEMBER).rename(file)
    return file
