"""Where the command runs, and what the names of its sides stand for."""

from dataclasses import dataclass
from pathlib import Path

from . import settings
from .errors import BenchError
from .git import Repository, is_installed


@dataclass(frozen=True)
class Origin:
    """A revision, or a folder as it is now."""

    label: str
    commit: str | None
    """For a folder, the commit that it has checked out."""
    folder: Path | None = None


@dataclass(frozen=True)
class Project:
    folder: Path
    root: Path
    """The nearest folder with settings, else with a package, else the top of the repository."""
    repo: Repository | None

    @classmethod
    def open(cls, folder: Path) -> "Project":
        if not folder.is_dir():
            raise BenchError(f"{folder} is not a folder. Correct -C.")
        folder = folder.resolve()
        if (repo := Repository.around(folder)) is None:
            return cls(folder, folder, None)
        upward = [place for place in (folder, *folder.parents) if place.is_relative_to(repo.top)]
        roots = [place for place in upward if settings.load(place)]
        roots += [place for place in upward if (place / "pyproject.toml").exists() or (place / "setup.py").exists()]
        return cls(folder, [*roots, repo.top][0], repo)

    def settings(self, head: Origin | None = None) -> settings.Settings:
        """The checkout's settings, else those of a head that is a folder."""
        found = settings.load(self.root) or (settings.load(head.folder) if head and head.folder else None)
        return found or settings.Settings()

    def origin(self, name: str) -> Origin:
        if not name:
            raise BenchError("A side's name is empty. Give a revision or a folder.")
        commit = self.repo.commit(name) if self.repo else None
        folder = (self.folder / name).resolve()
        if commit and folder.is_dir():
            raise BenchError(f"{name} is both a revision and a folder. Write {name}~0 or ./{name}.")
        if commit:
            return Origin(name, commit)
        if not folder.is_dir():
            if not is_installed():
                raise BenchError(f"{name} is not a folder, and git is not installed, or not on PATH.")
            advice = "Check the spelling, or fetch it" if self.repo else f"{self.folder} is in no git repository"
            raise BenchError(f"{name} is neither a revision nor a folder. {advice}.")
        if folder == self.folder:
            name, folder = "the working tree", self.root
        repo = Repository.around(folder)
        return Origin(name, repo.commit("HEAD") if repo else None, folder)

    def merge_base(self, base: Origin, head: Origin) -> Origin:
        commit = (
            self.repo.ask("merge-base", base.commit, head.commit) if self.repo and base.commit and head.commit else None
        )
        if not commit:
            raise BenchError(f"{base.label} and {head.label} have no merge base here. Fetch their whole history.")
        return Origin(f"{base.label} (merge base)", commit)
