"""A side, ready to run."""

import pkgutil
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import BenchError
from ..git import Repository
from ..project import Origin, Project
from ..settings import Settings
from .copying import copy_folder
from .installing import find_packages, install, is_package


@dataclass(frozen=True)
class Side:
    origin: Origin
    folder: Path
    """Holds all of its code. The sides' folders have names of one length, which can move a timing."""
    root: Path
    python: str
    paths: tuple[Path, ...]
    """Where its modules are imported from."""
    installed: bool

    def modules(self) -> set[str]:
        """The top-level names that it provides."""
        found = {module.name for module in pkgutil.iter_modules(map(str, self.paths))}
        return found - {"conftest", "setup", "__main__"} - sys.stdlib_module_names


def prepare(project: Project, origin: Origin, folder: Path, settings: Settings, python: str | None = None) -> Side:
    return build(project, origin, folder, copy(project, origin, folder), settings, python)


def build(project: Project, origin: Origin, folder: Path, root: Path, settings: Settings, python: str | None) -> Side:
    """Make a side of the files that `copy` put in `folder`."""
    if (interpreter := shutil.which(python or sys.executable)) is None:
        raise BenchError(f"Cannot find the interpreter {python}. Give the path of a `python` program.")
    interpreter = str(Path(interpreter).absolute())
    if settings.source:
        paths = [root / _inside(project, name) for name in settings.source]
        if not any(path.is_dir() for path in paths):
            raise BenchError(f"{origin.label} has no folder {' or '.join(settings.source)}. Correct --source.")
        return Side(origin, folder, root, interpreter, tuple(paths), installed=False)
    named = [root / _inside(project, name) for name in settings.packages]
    if packages := [path for path in named if is_package(path)] if named else find_packages(root):
        install(packages, folder / "site", interpreter, origin.label)
        return Side(origin, folder, root, interpreter, (folder / "site",), installed=True)
    if named:
        raise BenchError(f"{origin.label} has no package in {' or '.join(settings.packages)}. Correct `packages`.")
    return Side(origin, folder, root, interpreter, (root / "src", root), installed=False)


def copy(project: Project, origin: Origin, folder: Path) -> Path:
    """Put the side's files in `folder`, and return the project's root among them."""
    tree = folder / "tree"
    if origin.folder is None:
        assert project.repo
        assert origin.commit
        project.repo.export(origin.commit, tree)
        root = tree / project.root.relative_to(project.repo.top)
        if not root.is_dir():
            raise BenchError(f"{origin.label} has no folder {root.relative_to(tree)}. Choose a later revision.")
        return root
    top = project.repo.top if project.repo and origin.folder == project.root else origin.folder
    copy_folder(top, tree)
    if origin.commit and (top / ".git").exists():
        Repository(top).lend_history(origin.commit, tree)
    return tree / origin.folder.relative_to(top)


def _inside(project: Project, name: str) -> Path:
    if not (path := (project.root / name).resolve()).is_relative_to(project.root):
        raise BenchError(
            f"{name} is outside the project, so both sides would share it. Give a path from a side's root."
        )
    return path.relative_to(project.root)
