"""Many new commits for one git process: their hashes are worked out here, and they are stored together."""

from collections.abc import Iterable, Sequence

from . import objects
from .objects import Commit
from .repo import Repo


class Batch:
    """Commits by the current user. None exists for git until `store`."""

    def __init__(self, repo: Repo, existing: Iterable[Commit] = ()) -> None:
        """A commit that would differ from one of `existing` only in its committer is not made. The last one wins."""
        self._repo = repo
        self._known = {(each.tree, each.parents, each.author, each.raw_message): each for each in existing}
        self._unstored: list[bytes] = []

    def commit(self, tree: str, parents: Sequence[str], message: bytes, like: Commit | None = None) -> Commit:
        """With `like`, the commit has its author, date and encoding."""
        author, encoding = (like.author, like.encoding) if like else (self._repo.committer, None)
        if known := self._known.get((tree, tuple(parents), author, message)):
            return known
        if self._repo.signs_commits:
            return objects.write_commit(self._repo, tree, parents, message, author=author, encoding=encoding)
        data = objects.serialize(tree, parents, author, self._repo.committer, message, encoding)
        self._unstored.append(data)
        sha = objects.commit_hash(data)
        return Commit(sha, tree, tuple(parents), author, self._repo.committer, encoding, message)

    def store(self) -> None:
        objects.store_commits(self._repo, self._unstored)
        self._unstored.clear()
