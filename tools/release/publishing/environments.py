"""Throwaway Python environments: empty ones to build in, and overlays to try wheels in.

An overlay holds only what is installed into it, and sees the packages of a shared interpreter behind that. So
trying a wheel that needs torch downloads nothing, and the shared interpreter is never changed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import packaging
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from ..errors import ReleaseError, without_credentials
from ..text import decode

_PROBE = Path(__file__).with_name("probe.py")
_WITHHELD = re.compile(
    r"PYTHON(PATH|HOME|STARTUP|INSPECT)|__PYVENV_LAUNCHER__|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR)"
    r"|PIP_(TARGET|PREFIX|ROOT|USER|PYTHON)|TWINE_.*|(GH|GITHUB)_(ENTERPRISE_)?TOKEN|ACTIONS_ID_TOKEN_.*"
)
_SHOWN_LINES = 30


class CommandFailed(ReleaseError):
    """A command failed in an environment. The message ends with the last of what it printed."""


class Installed(msgspec.Struct):
    version: str
    requires: list[str]
    hooks: list[str]
    """Its `.pth` files, which is how an editable install reaches a source tree."""


class Interpreter(msgspec.Struct):
    executable: str
    scripts: str
    sites: list[str]
    markers: dict[str, str]
    tags: list[str]
    """The wheel tags that it can install, best first."""
    installed: dict[str, Installed]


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
        variables = {**_inherited(), "PATH": path, "VIRTUAL_ENV": str(self.folder), **env}
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as empty:
            return _run(command, what or f"`{command}`", cwd or empty, variables, timeout)

    def describe(self) -> Interpreter:
        return describe(str(self.python))

    def load(self, modules: Sequence[str], timeout: float) -> dict[str, Path]:
        """Import `modules` in a new process, and give the file of every module that this loaded."""
        what, answer = f"Importing {', '.join(modules)}", self.folder / "loaded.json"
        answer.unlink(missing_ok=True)
        self.run([self.python, "-I", _PROBE, answer, "load", *modules], what=what, timeout=timeout)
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
        self._pip(f"Installing {', '.join(sorted(requirements))}", flags, _inherited())

    def complete(self, names: Iterable[str]) -> list[str]:
        """Meet the requirements of these installed packages, and return those that had to be installed."""
        return self.provide([Requirement(name) for name in names])

    def provide(self, requirements: Sequence[Requirement]) -> list[str]:
        """Install those of `requirements` that are not met, and return them. Ours must be here already."""
        interpreter = self.describe()
        unmet = set(_unmet(interpreter, requirements, self.ours))
        for wanted in sorted(unmet):
            if (name := canonicalize_name(Requirement(wanted).name)) in self.ours:
                found = interpreter.installed.get(name)
                has = f"{name} is at {found.version}" if found else f"there is no wheel of {name} to install"
                raise CommandFailed(f"{wanted} is required, but {has}. Correct the requirement, or build that too.")
        self.install_requirements(unmet)
        return sorted(unmet)

    def _install_exactly(self, what: str, *arguments: str) -> None:
        variables = {name: value for name, value in _inherited().items() if not name.startswith("PIP_")}
        variables |= {"PIP_CONFIG_FILE": os.devnull, "no_proxy": f"127.0.0.1,{variables.get('no_proxy', '')}"}
        self._pip(what, ["--no-deps", "--ignore-installed", "--no-cache-dir", "--no-compile", *arguments], variables)

    def _pip(self, what: str, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        flags = ["--quiet", "--no-input", "--no-user", "--disable-pip-version-check", "--no-warn-script-location"]
        command = [sys.executable, "-m", "pip", "--python", str(self.python), "install", *flags, *arguments]
        _run(command, what, self.folder, variables)


@contextmanager
def empty(python: str | None = None, ours: Iterable[str] = ()) -> Iterator[Environment]:
    """An environment with no packages, not even pip."""
    with tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve() / "env"
        _run([_find(python), "-I", "-m", "venv", "--without-pip", folder], "Creating an environment", scratch)
        yield Environment(folder, frozenset(map(canonicalize_name, ours)))


@contextmanager
def overlay(python: str | None = None, ours: Iterable[str] = ()) -> Iterator[Environment]:
    """An environment over the packages of `python`, without the editable installs of `ours`."""
    shared = describe(python)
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


def describe(python: str | None = None) -> Interpreter:
    with tempfile.TemporaryDirectory() as scratch:
        # Unlike -I, a copy run from an empty folder keeps the user's site-packages, and finds none of our modules.
        script, answer = shutil.copy(_PROBE, scratch), Path(scratch, "answer.json")
        command = [_find(python), script, str(answer), "describe", packaging.__file__]
        _run(command, f"Asking {python or sys.executable} for its packages", scratch)
        if not answer.exists():
            raise ReleaseError(f"{python} is not a Python interpreter. Correct `python` under [build].")
        return msgspec.json.decode(answer.read_bytes(), type=Interpreter)


def _hook_line(site: Path, row: str) -> str:
    if row.startswith(("import ", "import\t")):
        # The hooks of old namespace packages read `sitedir` from the frame that runs them.
        return f"import sys; (lambda sitedir: exec({row!a}, {{}}))({str(site)!a})"
    path = site / row.rstrip()
    # Python skips a path that is not there, and since 3.15 it says so in the output of every command.
    return str(path) if path.exists() else ""


def _unmet(interpreter: Interpreter, requirements: Sequence[Requirement], ours: Collection[str]) -> Iterator[str]:
    """Follows our own packages and any extras. What a shared package itself requires is its installer's business."""
    queue, seen = [(requirement, "") for requirement in requirements], set()
    for requirement, extra in queue:
        if requirement.marker and not requirement.marker.evaluate({**interpreter.markers, "extra": extra}):
            continue
        name = canonicalize_name(requirement.name)
        if (found := interpreter.installed.get(name)) is None or not _allows(requirement, found.version):
            bare = Requirement(str(requirement))
            bare.marker = None
            yield str(bare)
            continue
        for wanted in {*requirement.extras, *([""] if name in ours else [])}:
            if (name, wanted) not in seen:
                seen.add((name, wanted))
                queue += [(inner, wanted) for inner in _parsed(found.requires) if name in ours or inner.marker]


def _allows(requirement: Requirement, version: str) -> bool:
    try:
        return requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return not requirement.specifier


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    for line in lines:
        try:
            yield Requirement(line)
        except InvalidRequirement:
            continue


def _find(python: str | None) -> str:
    if (found := shutil.which(python or sys.executable)) is None:
        raise ReleaseError(f"Cannot find the interpreter {python}. Correct `python` under [build].")
    return str(Path(found).absolute())


def _inherited() -> dict[str, str]:
    """The user's variables, less the tokens and whatever would lead Python, pip or git somewhere else."""
    return {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}


def _run(
    command: str | Sequence[str | Path],
    what: str,
    cwd: str | Path,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    try:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=env or _inherited(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout,
            umask=0o022 if os.name == "posix" else -1,
        )
    except subprocess.TimeoutExpired as error:
        raise CommandFailed(f"{what} did not finish in {timeout:g} seconds.") from error
    except OSError as error:
        raise CommandFailed(f"{what} could not start: {error.strerror}.") from error
    output = decode(done.stdout)
    if done.returncode != 0:
        last = "".join(f"\n  {line}" for line in output.rstrip().splitlines()[-_SHOWN_LINES:])
        raise CommandFailed(without_credentials(f"{what} failed with exit status {done.returncode}.{last}"))
    return output
