"""`python -m tools.compatibility PREVIOUS`: compare the checkout's public API with that of a revision."""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

import griffe

from . import commands, libraries
from .surface import Break, Surface


class CannotCompare(Exception):
    """One side's API could not be read."""


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.compatibility", description="Exits 1 if the API is broken.")
    parser.add_argument("previous", help="the release to compare the checkout with")
    previous, root = parser.parse_args(arguments).previous, Path.cwd().resolve()
    try:
        settings = _settings(root)
        with tempfile.TemporaryDirectory() as scratch:
            _export(previous, folder := Path(scratch).resolve())
            old = _surface(folder, _settings(folder) or settings)
        new = _surface(root, settings)
        if not old:
            raise CannotCompare(f"{previous} has nothing that [tool.compatibility] in pyproject.toml names")
    except (CannotCompare, griffe.GriffeError, ImportError, subprocess.CalledProcessError) as error:
        cause = "a program could not be imported" if isinstance(error, subprocess.CalledProcessError) else error
        print(f"error: Cannot compare with {previous}: {cause}.", file=sys.stderr)
        return 2
    return _report(list(old.broken_by(new)), settings.get("accepted", {}).get(previous, []), previous, len(old))


def _settings(root: Path) -> dict[str, Any]:
    if not (file := root / "pyproject.toml").exists():
        return {}
    try:
        table: dict[str, Any] = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("compatibility", {})
    except ValueError as error:
        raise CannotCompare(f"{file} is not valid TOML ({error})") from error
    return table


def _export(revision: str, folder: Path) -> None:
    from git import Git, GitCommandError  # Without git this raises ImportError, which `main` reports.

    try:
        data = Git().archive("--end-of-options", revision, stdout_as_string=False, strip_newline_in_stdout=False)
    except GitCommandError as error:
        raise CannotCompare("this clone has no such revision. Check the name, or run `git fetch --tags`") from error
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        archive.extractall(folder, filter="data")


def _surface(root: Path, settings: dict[str, Any]) -> Surface:
    """A folder that is not there adds nothing: its distribution is either newer than this side, or removed."""
    surface = Surface()
    for package, folder in settings.get("libraries", {}).items():
        if (root / folder / package).is_dir():
            libraries.describe(surface, package, root / folder)
    for program, place in settings.get("programs", {}).items():
        if (root / place["folder"]).is_dir():
            commands.describe(surface, program, root / place["folder"], place["main"])
    return surface


def _report(breaks: list[Break], accepted: list[str], previous: str, size: int) -> int:
    """One line for each change, under the shortest of the names that it breaks."""
    gone = {each.name for each in breaks if each.problem == griffe.BreakageKind.OBJECT_REMOVED.value}
    names = defaultdict(list)
    for each in breaks:
        if not any(each.name[:end] in gone for end, letter in enumerate(each.name) if letter in ". "):
            names[each.origin, each.problem].append(each.name)
    refused = 0
    for (_, problem), affected in names.items():
        line = f"{min(affected, key=lambda name: (len(name), name))}: {problem}"
        others = f" (and under {len(affected) - 1} more)" if len(affected) > 1 else ""
        print(f"{'accepted' if line in accepted else 'broken':10}{line}{others}")
        refused += line not in accepted
    if refused:
        print(f"This breaks the API of {previous}. Restore what is listed, or see docs/compatibility.md to accept it.")
    else:
        print(f"The API is compatible with that of {previous}. {size:,} names were compared.")
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
