"""A commit's files in a folder of their own, as a fresh recursive clone holds them under no user's settings.

The folder is a small repository that borrows the original's objects and tags, so a build that asks git for the
version or the list of files gets its answer. `git archive` would leave out submodules and `export-ignore` files.
"""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from ..errors import ReleaseError
from . import objects, refs
from .copies import NO_SETTINGS, lend_objects
from .files import store_blob
from .objects import Commit, TreeEntry
from .repo import Repo, call

_AS_STORED = ("-c", "core.autocrlf=false", "-c", "core.eol=lf", "-c", f"core.attributesFile={os.devnull}")
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\n")
_SUBMODULE = "160000"


def export(repo: Repo, revision: str, folder: Path, tag: str | None = None, *, whole: bool = True) -> None:
    """Check `revision` out in `folder`. With `tag`, the commit has that tag there, and no other.

    A submodule that the clone lacks is an error. If the export need not be `whole`, its folder is left empty.
    """
    commit = objects.read_commit(repo, revision)
    entries = objects.list_tree(repo, commit.sha)
    files = {path: entry for path, entry in entries.items() if entry.mode != _SUBMODULE}
    # A partial clone fetches what it lacks when asked, but cannot for a repository that borrows from it.
    repo.run("cat-file", "--batch-check", stdin="".join(f"{entry.sha}\n" for entry in files.values()).encode())
    lend_objects(repo, folder)
    _set_refs(repo, commit, folder, tag)
    call(folder, *_AS_STORED, "read-tree", "--reset", "-u", commit.sha, env=NO_SETTINGS)
    for path, entry in files.items():
        if not (file := folder / path).is_symlink():
            _fill_lfs_pointer(repo, file)
            file.chmod(0o755 if entry.mode == "100755" else 0o644)
            os.utime(file, (commit.committed_at, commit.committed_at))
    call(folder, *_AS_STORED, "update-index", "-q", "--refresh", env=NO_SETTINGS, ok=(0, 1))
    call(folder, "config", "submodule.active", ".", env=NO_SETTINGS)
    for path in sorted(entries.keys() - files.keys()):
        sha = entries[path].sha
        if submodule := _submodule(repo, commit, path, sha):
            export(submodule, sha, folder / path, whole=whole)
        elif whole:
            raise ReleaseError(
                f"The submodule {path} is at {sha[:12]} in commit {commit.sha[:12]}, and this clone lacks that. "
                "Run `git submodule update --init --recursive` with that commit checked out, and build again."
            )


def tree_after(repo: Repo, commit: str, folder: Path, work: Callable[[], None]) -> str:
    """The tree of `commit` with the changes that `work` makes to its export in `folder`. Ignored files are left out."""
    exported = Repo.open(folder)
    before = _working_files(exported)
    work()
    after = _working_files(exported)
    changes: dict[str, TreeEntry | None] = dict.fromkeys(before.keys() - after.keys())
    written = {path: entry for path, entry in after.items() if entry != before.get(path) and entry.mode != _SUBMODULE}
    contents = objects.read_objects(exported, [entry.sha for entry in written.values()])
    for (path, entry), content in zip(written.items(), contents, strict=True):
        changes[path] = TreeEntry(entry.mode, store_blob(repo, content or b""))
    return objects.replace_entries(repo, commit, changes)


def has_local_changes(repo: Repo) -> bool:
    """Whether the checkout's tracked files differ from HEAD, and so from its export."""
    status = ("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
    return bool(repo.run(*status, ok=(0, 128)))


def is_lfs_pointer(data: bytes) -> bool:
    return _LFS_POINTER.match(data) is not None


def _working_files(exported: Repo) -> dict[str, TreeEntry]:
    exported.run(*_AS_STORED, "-c", f"core.excludesFile={os.devnull}", "add", "--all", env=NO_SETTINGS)
    return objects.list_tree(exported, exported.text("write-tree", env=NO_SETTINGS))


def _set_refs(repo: Repo, commit: Commit, folder: Path, tag: str | None) -> None:
    wanted = refs.listing(repo, "refs/tags")
    if tag is not None:
        peeled = refs.listing(repo, "refs/tags", peel=True)
        wanted = {name: sha for name, sha in wanted.items() if peeled[name] != commit.sha}
        data = os.fsencode(f"object {commit.sha}\ntype commit\ntag {tag}\ntagger ") + commit.committer + b"\n\n"
        stored = call(folder, "hash-object", "-t", "tag", "-w", "--stdin", stdin=data, env=NO_SETTINGS)
        wanted[f"refs/tags/{tag}"] = stored.stdout.decode().strip()
    commands = "".join(f"update {name} {sha}\n" for name, sha in {**wanted, "HEAD": commit.sha}.items())
    call(folder, "update-ref", "--no-deref", "--stdin", stdin=os.fsencode(commands), env=NO_SETTINGS)


def _stores(repo: Repo) -> list[Path]:
    """The `.git` folders that may hold submodules and large files: this clone's, and those that it was made from."""
    alternates = repo.common_dir / "objects/info/alternates"
    lenders = os.fsdecode(alternates.read_bytes()).splitlines() if alternates.is_file() else []
    return [repo.git_dir, repo.common_dir, *((repo.common_dir / "objects" / lender).parent for lender in lenders)]


def _fill_lfs_pointer(repo: Repo, file: Path) -> None:
    if file.stat().st_size < 1024 and (pointer := _LFS_POINTER.match(file.read_bytes())):
        name = pointer[1].decode()
        for store in _stores(repo):
            if (content := store / "lfs/objects" / name[:2] / name[2:4] / name).is_file():
                shutil.copyfile(content, file)
                return


def _submodule(repo: Repo, commit: Commit, path: str, sha: str) -> Repo | None:
    query = ("config", "-z", f"--blob={commit.sha}:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    rows = [row.partition("\n") for row in repo.text(*query, ok=(0, 1)).split("\0")]
    names = [key.removeprefix("submodule.").removesuffix(".path") for key, _, value in rows if value == path]
    places = [store / "modules" / name for store in _stores(repo) for name in names]
    for place in (repo.root / path / ".git", *places):
        if place.exists():
            found = Repo.open(place.parent if place.name == ".git" else place)
            if found.find(sha):
                return found
    return None
