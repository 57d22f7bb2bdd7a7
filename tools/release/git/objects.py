"""Commits and trees as values, read from and written to the object store. Nothing here touches a checkout."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..text import decode
from .repo import Repo


@dataclass(frozen=True, eq=False)
class Commit:
    """`author`, `committer` and `raw_message` are the stored bytes, so that a copy can keep them exactly."""

    sha: str
    tree: str
    parents: tuple[str, ...]
    author: bytes
    committer: bytes
    encoding: str | None
    raw_message: bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Commit) and self.sha == other.sha

    def __hash__(self) -> int:
        return hash(self.sha)

    @cached_property
    def message(self) -> str:
        return decode(self.raw_message, self.encoding).replace("\r\n", "\n")

    @cached_property
    def subject(self) -> str:
        """The first paragraph on one line, as git shows it."""
        return " ".join(line.strip() for line in self.message.strip().partition("\n\n")[0].split("\n"))

    @property
    def author_name(self) -> str:
        return decode(self.author.partition(b"<")[0], self.encoding).strip()

    @property
    def committed_at(self) -> int:
        return int(self.committer.split()[-2])


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    sha: str


def read_objects(repo: Repo, names: Sequence[str]) -> list[bytes | None]:
    """The contents of many objects (hashes or `REV:PATH`) from one process; None for each that is missing."""
    if not names:
        return []
    output = repo.run(
        "cat-file", "--batch=%(objectsize)", "--buffer", "-z", stdin=b"".join(os.fsencode(n) + b"\0" for n in names)
    )
    contents: list[bytes | None] = []
    start = 0
    for name in names:
        missing = os.fsencode(name) + b" missing\n"
        if output.startswith(missing, start):
            contents.append(None)
            start += len(missing)
            continue
        body = output.index(b"\n", start) + 1
        size = output[start : body - 1]
        contents.append(output[body : body + int(size)] if size.isdigit() else None)
        start = body + int(size) + 1 if size.isdigit() else body
    return contents


def read_file(repo: Repo, revision: str, path: str) -> bytes | None:
    return read_objects(repo, [f"{revision}:{path}"])[0]


def read_commits(repo: Repo, shas: Sequence[str]) -> list[Commit]:
    """The commits with these full hashes, which must exist."""
    return [_parse(sha, data or b"") for sha, data in zip(shas, read_objects(repo, shas), strict=True)]


def read_commit(repo: Repo, revision: str) -> Commit:
    return read_commits(repo, [repo.resolve(revision)])[0]


def log(
    repo: Repo,
    *tips: str,
    exclude: Iterable[str] = (),
    first_parent: bool = False,
    mentioning: Iterable[str] = (),
    limit: int | None = None,
) -> list[Commit]:
    """The commits that `tips` have and none of `exclude` has, parents before children. Both are hashes.

    With `mentioning`, only those whose message holds one of these strings, in any case. With `limit`, only the
    newest so many.
    """
    flags = ["--topo-order", "--reverse", "--fixed-strings", "-i", *(f"--grep={text}" for text in mentioning)]
    if first_parent:
        flags.append("--first-parent")
    if limit is not None:
        flags.append(f"--max-count={limit}")
    revisions = "".join(f"{revision}\n" for revision in (*tips, *(f"^{sha}" for sha in exclude)))
    return read_commits(repo, repo.text("rev-list", *flags, "--stdin", stdin=revisions.encode()).split())


def merged_by(repo: Repo, commit: Commit) -> list[Commit]:
    """The commits that a merge brought in, parents before children; none for any other commit."""
    return log(repo, *commit.parents[1:], exclude=commit.parents[:1]) if len(commit.parents) > 1 else []


def list_tree(repo: Repo, revision: str) -> dict[str, TreeEntry]:
    """Every file, link and submodule of a commit or tree, by path."""
    entries = {}
    for row in repo.run("ls-tree", "-r", "-z", "--full-tree", revision).split(b"\0")[:-1]:
        details, _, path = row.partition(b"\t")
        mode, _, sha = details.decode().split()
        entries[os.fsdecode(path)] = TreeEntry(mode, sha)
    return entries


def edit_tree(repo: Repo, revision: str, files: Mapping[str, bytes | None]) -> str:
    """The tree of `revision` with these files' contents replaced or added, and modes kept. None deletes a file."""
    modes = {path: entry.mode for path, entry in list_tree(repo, revision).items()}
    entries: dict[str, TreeEntry | None] = dict.fromkeys(files)
    for path, content in files.items():
        if content is not None:
            blob = repo.text("hash-object", "-w", "--stdin", stdin=content)
            entries[path] = TreeEntry(modes.get(path, "100644"), blob)
    return replace_entries(repo, revision, entries)


def replace_entries(repo: Repo, revision: str, entries: Mapping[str, TreeEntry | None]) -> str:
    """The tree of `revision` with these entries in it. None removes one."""
    absent = TreeEntry("0", "0" * len(repo.text("rev-parse", "--verify", revision)))
    rows = b""
    for path, entry in entries.items():
        rows += os.fsencode(f"{(entry or absent).mode} {(entry or absent).sha}\t{path}\0")
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        repo.run("read-tree", revision, env=env)
        repo.run("update-index", "-z", "--index-info", stdin=rows, env=env)
        return repo.text("write-tree", env=env)


def write_commit(
    repo: Repo,
    tree: str,
    parents: Sequence[str],
    message: bytes,
    *,
    author: bytes | None = None,
    encoding: str | None = None,
) -> Commit:
    """Store a commit by the current user, signed if `commit.gpgSign` asks for it. No ref moves."""
    author = author or repo.committer
    if repo.signs_commits:
        return read_commit(repo, _write_signed(repo, tree, parents, message, author, encoding))
    data = serialize(tree, parents, author, repo.committer, message, encoding)
    return _parse(store_commit(repo, data), data)


def write_draft(repo: Repo, tree: str, parent: str) -> str:
    """Store a commit that only stands for `tree` while a real one is being prepared. It is never signed."""
    return store_commit(repo, serialize(tree, [parent], repo.committer, repo.committer, b"draft\n"))


def serialize(
    tree: str, parents: Sequence[str], author: bytes, committer: bytes, message: bytes, encoding: str | None = None
) -> bytes:
    headers = [f"tree {tree}".encode(), *(f"parent {parent}".encode() for parent in parents)]
    headers += [b"author " + author, b"committer " + committer]
    if encoding:
        headers.append(f"encoding {encoding}".encode())
    return b"\n".join(headers) + b"\n\n" + message


def store_commit(repo: Repo, data: bytes) -> str:
    # Unlike commit-tree, hash-object neither recodes the message nor tidies the author's name.
    return repo.text("hash-object", "-t", "commit", "-w", "--stdin", stdin=data)


def store_commits(repo: Repo, contents: Sequence[bytes]) -> None:
    """Store many commits with one process."""
    if not contents:
        return
    with tempfile.TemporaryDirectory() as folder:
        listing = b""
        for number, data in enumerate(contents):
            file = Path(folder, str(number))
            file.write_bytes(data)
            listing += bytes(file) + b"\n"
        # Without --literally, git 2.40 and later refuse to copy an author's line that an older tool wrote badly.
        repo.run("hash-object", "-t", "commit", "-w", "--literally", "--stdin-paths", stdin=listing)


def commit_hash(data: bytes) -> str:
    """The hash that git will give this commit. The length of its tree's hash shows which algorithm is in use."""
    algorithm = "sha1" if data.index(b"\n") == len("tree ") + 40 else "sha256"
    return hashlib.new(algorithm, b"commit %d\0%b" % (len(data), data)).hexdigest()


def _write_signed(
    repo: Repo, tree: str, parents: Sequence[str], message: bytes, author: bytes, encoding: str | None
) -> str:
    name, _, rest = os.fsdecode(author).partition("<")
    email, _, date = rest.partition("> ")
    env = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
    command = ["-c", f"i18n.commitEncoding={encoding or 'UTF-8'}", "commit-tree", "-S", tree]
    return repo.text(*command, *(f"-p{parent}" for parent in parents), stdin=message, env=env)


def _parse(sha: str, data: bytes) -> Commit:
    head, _, message = data.partition(b"\n\n")
    headers = [line.partition(b" ")[::2] for line in head.split(b"\n")]
    single = dict(headers)
    return Commit(
        sha=sha,
        tree=single[b"tree"].decode(),
        parents=tuple(value.decode() for key, value in headers if key == b"parent"),
        author=single[b"author"],
        committer=single[b"committer"],
        encoding=single.get(b"encoding", b"").decode(errors="replace") or None,
        raw_message=message,
    )
