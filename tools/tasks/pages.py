"""Building the manual, and gathering what goes on GitHub Pages."""

import os
import shutil

import nox

from . import lists

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_OUT = lists.ROOT / "build" / "pages"


def install(session: nox.Session, group: str) -> None:
    """rlcore is only read, so it is not installed, and nor is torch."""
    session.install(*lists.group(group), *lists.RELEASE_TOOL, "--editable=packages/rlbench")


def mkdocs(session: nox.Session, *arguments: str) -> None:
    """As a module, so that its hooks can import from the checkout."""
    session.run("python", "-m", "mkdocs", *arguments, env={"NO_MKDOCS_2_WARNING": "1"})


def gather(session: nox.Session) -> None:
    mkdocs(session, "build")
    shutil.rmtree(_OUT, ignore_errors=True)
    session.run("python", "-m", "tools.release", "pages", "--manual=build/manual", f"--out={_OUT}", *session.posargs)


def chromium(session: nox.Session) -> str:
    """Playwright drives the system's browser, and downloads none."""
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else _BROWSERS
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        session.error(f"There is no {' or '.join(names)}. Install Chromium, or give its path in CHROMIUM.")
    return found
