"""Choosing a package's extras: all of them, but for those that the session's Python cannot install."""

from pathlib import Path

import nox
from packaging.specifiers import SpecifierSet

from . import lists


def requirement_suffix(session: nox.Session, package: Path) -> str:
    """What to put after the package's path, such as `[atari,ray]`. Warns of each extra that is left out."""
    names = list(nox.project.load_toml(package / "pyproject.toml")["project"].get("optional-dependencies", ()))
    if not names:
        return ""
    script = "import platform; print(platform.python_version())"
    answer = session.run_install("python", "-c", script, silent=True, log=False, stderr=None)
    if answer is None:
        return ""  # nox was told not to install.
    python = str(answer).strip()

    for name, reason in unavailable(python).items():
        if name in names:
            names.remove(name)
            session.warn(f"Left out {package.name}'s extra {name} on Python {python}: {reason}. Its tests are skipped.")
    return f"[{','.join(names)}]" if names else ""


def unavailable(python: str) -> dict[str, str]:
    """The extras that cannot be installed on this version of Python, each with the reason."""
    return {
        name: limit["reason"]
        for name, limit in lists.EXTRA_LIMITS.items()
        if not SpecifierSet(limit["python"]).contains(python, prereleases=True)
    }
