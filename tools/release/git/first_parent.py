"""A branch's own line of commits: its first parents."""

from .repo import Repo


def ending_at(repo: Repo, tip: str, count: int) -> list[str]:
    """The last `count` commits up to `tip`, oldest first."""
    return repo.text("rev-list", "--first-parent", "--reverse", f"--max-count={count}", tip, "--").split()


def after(repo: Repo, start: str, tip: str) -> list[str]:
    """The commits of `tip`'s line that descend from `start`, oldest first."""
    return repo.text("rev-list", "--first-parent", "--ancestry-path", "--reverse", f"{start}..{tip}", "--").split()


def as_of(repo: Repo, tip: str, time: int) -> str | None:
    """Where the line stood at a Unix time, going by the dates of its commits."""
    return repo.text("rev-list", "--first-parent", "--max-count=1", f"--min-age={time}", tip, "--") or None


def changing(repo: Repo, start: str, tip: str, path: str) -> list[str]:
    """The commits on any way from `start` to `tip` that changed `path`, oldest first."""
    flags = ("--ancestry-path", "--full-history", "--no-merges", "--date-order", "--reverse")
    return repo.text("rev-list", *flags, f"{start}..{tip}", "--", path).split()
