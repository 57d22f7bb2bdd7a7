"""Throwaway Python environments: empty ones to build in, and overlays to try wheels in.

An overlay holds only what is installed into it, and sees the packages of a shared interpreter behind that. So
trying a wheel that needs torch downloads nothing, and the shared interpreter is never changed.
"""

import os
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..text import decode
from . import commands, interpreters
from .commands import CommandFailed
from .interpreters import PROBE, Interpreter
from .requirements import unmet_requirements


@dataclass(frozen=True)
class Environment:
    folder: Path
    ours: frozenset[str]
    """The project's own package names. They may be a stranger's on PyPI, so they never come from there."""
    shared_scripts: str | None = None

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def run(
        self,
        command: str | Sequence[str | Path],
        *,
        what: str | None = None,
        cwd: str | Path | None = None,
        env: Mapping[str, str] = {},
        timeout: float | None = None,
    ) -> str:
        """Run a command (a string goes to the shell) with `python` meaning this one, by default in an empty folder."""
        path = os.pathsep.join(filter(None, [str(self.python.parent), self.shared_scripts, os.environ.get("PATH")]))
        variables = {**commands.inherited_variables(), "PATH": path, "VIRTUAL_ENV": str(self.folder), **env}
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as empty:
            return commands.run(command, what or f"`{command}`", cwd or empty, variables, timeout)

    def describe(self) -> Interpreter:
        return interpreters.describe(str(self.python))

    def load(self, modules: Sequence[str], timeout: float) -> dict[str, Path]:
        """Import `modules` in a new process, and give the file of every module that this loaded."""
        what, answer = f"Importing {', '.join(modules)}", self.folder / "loaded.json"
        answer.unlink(missing_ok=True)
        self.run([self.python, "-I", PROBE, answer, "load", *modules], what=what, timeout=timeout)
        if not answer.exists():
            raise CommandFailed(f"{what} ended the interpreter.")
        return {name: Path(file).resolve() for name, file in msgspec.json.decode(answer.read_bytes()).items()}

    def install_wheels(self, wheels: Iterable[Path]) -> None:
        """Install these files, and nothing that they require."""
        self._install_exactly("Installing the wheels", "--no-index", *(str(wheel.absolute()) for wheel in wheels))

    def install_from_index(self, index_url: str, versions: Mapping[str, object]) -> None:
        """Install exactly these versions from that index alone, and nothing that they require."""
        pins = [f"{name}==={version}" for name, version in versions.items()]
        self._install_exactly("Installing from the index", "--only-binary=:all:", "--index-url", index_url, *pins)

    def install_requirements(self, requirements: Collection[str]) -> None:
        """Install third-party packages as the user's pip would. Not even their dependencies can bring in ours."""
        if not requirements:
            return
        here = self.describe().installed if self.ours else {}
        pins = [f"{name}==={here[name].version}" if name in here else f"{name}<0" for name in sorted(self.ours)]
        (constraints := self.folder / "ours.txt").write_text("\n".join(pins), encoding="utf-8")
        flags = ["--constraint", str(constraints), "--no-warn-conflicts", "--", *sorted(requirements)]
        self._pip(f"Installing {', '.join(sorted(requirements))}", flags, commands.inherited_variables())

    def complete(self, names: Iterable[str]) -> list[str]:
        """Meet the requirements of these installed packages, and return those that had to be installed."""
        return self.provide([Requirement(name) for name in names])

    def provide(self, requirements: Sequence[Requirement]) -> list[str]:
        """Install those of `requirements` that are not met, and return them. Ours must be here already."""
        interpreter = self.describe()
        unmet = set(unmet_requirements(interpreter, requirements, self.ours))
        for wanted in sorted(unmet):
            if (name := canonicalize_name(Requirement(wanted).name)) in self.ours:
                found = interpreter.installed.get(name)
                has = f"{name} is at {found.version}" if found else f"there is no wheel of {name} to install"
                raise CommandFailed(f"{wanted} is required, but {has}. Correct the requirement, or build that too.")
        self.install_requirements(unmet)
        return sorted(unmet)

    def _install_exactly(self, what: str, *arguments: str) -> None:
        variables = {
            name: value for name, value in commands.inherited_variables().items() if not name.startswith("PIP_")
        }
        variables |= {"PIP_CONFIG_FILE": os.devnull, "no_proxy": f"127.0.0.1,{variables.get('no_proxy', '')}"}
        self._pip(what, ["--no-deps", "--ignore-installed", "--no-cache-dir", "--no-compile", *arguments], variables)

    def _pip(self, what: str, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        flags = ["--quiet", "--no-input", "--no-user", "--disable-pip-version-check", "--no-warn-script-location"]
        command = [sys.executable, "-m", "pip", "--python", str(self.python), "install", *flags, *arguments]
        commands.run(command, what, self.folder, variables)


@contextmanager
def empty(python: str | None = None, ours: Iterable[str] = ()) -> Iterator[Environment]:
    """An environment with no packages, not even pip."""
    with tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve() / "env"
        commands.run(
            [interpreters.find(python), "-I", "-m", "venv", "--without-pip", folder], "Creating an environment", scratch
        )
        yield Environment(folder, frozenset(map(canonicalize_name, ours)))


@contextmanager
def overlay(python: str | None = None, ours: Iterable[str] = ()) -> Iterator[Environment]:
    """An environment over the packages of `python`, without the editable installs of `ours`."""
    shared = interpreters.describe(python)
    with empty(shared.executable, ours) as bare:
        hidden = {hook for name in bare.ours & shared.installed.keys() for hook in shared.installed[name].hooks}
        lines = list(shared.sites)
        for site in map(Path, shared.sites):
            for hook in sorted(site.glob("[!.]*.pth")):
                if hook.name not in hidden:
                    rows = [row for row in decode(hook.read_bytes()).splitlines() if row.strip() and row[0] != "#"]
                    lines += [_hook_line(site, row) for row in rows]
        site_packages = next(bare.folder.glob("[Ll]ib/**/site-packages"))
        (site_packages / "zz-shared.pth").write_bytes(os.fsencode("\n".join(lines) + "\n"))
        yield Environment(bare.folder, bare.ours, shared.scripts)


def _hook_line(site: Path, row: str) -> str:
    if row.startswith(("import ", "import\t")):
        # The hooks of old namespace packages read `sitedir` from the frame that runs them.
        return f"import sys; (lambda sitedir: exec({row!a}, {{}}))({str(site)!a})"
    path = site / row.rstrip()
    # Python skips a path that is not there, and since 3.15 it says so in the output of every command.
    return str(path) if path.exists() else ""
