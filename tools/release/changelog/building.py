"""Running `towncrier build` on a scratch copy of the few files that it reads."""

import os
import posixpath
import subprocess
import sys
import tempfile
from pathlib import Path

from .. import processes, templates
from ..errors import ReleaseError
from ..git import copies, objects
from ..git.repo import Repo
from ..templates import Values
from ..text import printable
from . import documents, fragments
from .documents import Document
from .fragments import Setup

_TIMEOUT_SECONDS = 60


def build(repo: Repo, commit: str, setup: Setup, values: Values) -> dict[str, bytes | None]:
    """The changelog with its new section, and None for each fragment that went into it."""
    path = setup.changelog(values)
    changelog = documents.read(repo, commit, path) or Document(path, b"")
    inputs = _inputs(repo, commit, setup)
    if changelog.data:
        inputs[path] = changelog
    with tempfile.TemporaryDirectory(prefix="rlrelease-towncrier-") as scratch:
        folder = Path(scratch).resolve()
        # towncrier stages what it writes, so it needs a repository that is not the user's.
        copies.start_empty(folder)
        for parent in (setup.base, posixpath.dirname(path)):
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for name, document in inputs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes("\n".join(document.lines).encode())
        _run(folder, setup, values)
        written = Document(path, (folder / path).read_bytes())
        edits: dict[str, bytes | None] = {name: None for name in inputs if not (folder / name).exists()}
    edits[changelog.path] = changelog.with_lines(written.lines).data
    return edits


def _inputs(repo: Repo, commit: str, setup: Setup) -> dict[str, Document]:
    """The settings, the template and whatever the fragments' folders hold."""
    tree = objects.list_tree(repo, commit)
    folders = setup.folders()
    names = {setup.run.config, setup.path("pyproject.toml"), setup.path(setup.config.template)}
    wanted = [path for path in tree if path in names or (posixpath.dirname(path) or ".") in folders]
    if any(".git" in path.lower().split("/") for path in wanted):
        raise ReleaseError(f"{setup.run.config} points towncrier into a .git folder. Correct it.")
    contents = objects.read_objects(repo, [tree[path].sha for path in wanted])
    found = {}
    for path, data in zip(wanted, contents, strict=True):
        linked = documents.read(repo, commit, path) if tree[path].mode == "120000" else None
        found[path] = linked or Document(path, data or b"")
    return found


def _run(folder: Path, setup: Setup, values: Values) -> None:
    run = setup.run
    command = [sys.executable, "-P", "-m", "towncrier", "build", "--yes", f"--dir={folder / setup.base}"]
    command.append(f"--name={setup.name}")
    command.append(f"--version={templates.fill(run.version, values)}")
    command.append(f"--date={templates.fill(run.date, values)}")
    if not fragments.is_found_unaided(run):
        command.append(f"--config={folder / run.config}")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["PYTHONUTF8"] = "1"
    arguments = [word.encode(errors="surrogateescape") for word in command]
    try:
        done = processes.run(arguments, cwd=folder, env=environment, timeout=_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise ReleaseError(
            f"towncrier did not finish in {_TIMEOUT_SECONDS} s with the settings in {run.config}. It can hang on a "
            "fragment in which text follows a long `::` block. Write that one with `.. code-block::`."
        ) from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").replace(f"{folder}{os.sep}", "").strip().splitlines()
        cause = said[-1:] if any(line.startswith("Traceback") for line in said) else said
        raise ReleaseError(
            f"towncrier failed with the settings in {run.config}: {printable(' '.join(cause))}\n"
            "Run `towncrier build --draft` to see it, and commit a correction."
        )
