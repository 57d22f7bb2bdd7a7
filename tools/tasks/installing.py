"""Setting up the sessions that work on the source tree."""

import nox

from . import lists, torches
from .extras import requirement_suffix

WHEELHOUSE = lists.ROOT / "build" / "wheelhouse"
TWO_WORKERS = ("--numprocesses=2", "--dist=worksteal")
USUAL_TORCH = torches.Torch(lists.TORCH, "cpu")


def workspace(session: nox.Session, group: str, *, torch: torches.Torch = USUAL_TORCH, extras: bool = True) -> None:
    """Install a dependency group, what the release tool needs, and every package under packages/ as editable."""
    torches.provide(session, torch)
    editables = []
    for package in lists.PACKAGES:
        suffix = requirement_suffix(session, package) if extras else ""
        editables.append(f"--editable={package}{suffix}")
    session.install("--no-compile", torch.pin, *lists.group(group), *lists.RELEASE_TOOL, *editables)


def fill_wheelhouse(session: nox.Session) -> None:
    """Download what the tests' sample projects build with, so that the tests themselves reach no index."""
    download = ("python", "-m", "pip", "download", "--dest", str(WHEELHOUSE))
    session.run_install(*download, *lists.group("wheelhouse"), silent=True)
    session.env["WHEELHOUSE"] = str(WHEELHOUSE)
