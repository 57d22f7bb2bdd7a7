"""Throwaway copies of a repository. They borrow its objects, and know nothing of its remotes, hooks or settings."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from . import refs
from .repo import Repo, call

NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_REDIRECTING = re.compile(r"GIT_(?!EXEC_PATH$|SSL_).*")
_SEALED_SETTINGS = "[user]\nname = Rehearsal\nemail = rehearsal@example.invalid\n[gc]\nauto = 0\n"


def start_empty(folder: Path) -> None:
    """Start a repository in `folder`, for a program that will only work in one."""
    call(folder, "init", "--quiet", "--template=")


def lend_objects(source: Repo, folder: Path, *, bare: bool = False) -> None:
    """Start a repository in `folder` that has no refs, and reads `source`'s objects."""
    folder.mkdir(parents=True, exist_ok=True)
    flags = [f"--object-format={source.text('rev-parse', '--show-object-format')}", *(["--bare"] if bare else [])]
    call(folder, "init", "--quiet", "--template=", *flags, env=NO_SETTINGS)
    git_dir = folder if bare else folder / ".git"
    (git_dir / "objects/info/alternates").write_bytes(os.fsencode(source.common_dir / "objects") + b"\n")
    if source.shallow:
        shutil.copyfile(source.common_dir / "shallow", git_dir / "shallow")


def borrow(source: Repo, folder: Path, wanted: Mapping[str, str], *, bare: bool = False) -> Repo:
    """A new repository in `folder` that has the `wanted` refs, by full name, and no files checked out."""
    lend_objects(source, folder, bare=bare)
    copy = Repo.open(folder)
    refs.update(copy, [refs.RefUpdate(name, None, sha) for name, sha in wanted.items()], "copy")
    if head := source.find("HEAD"):
        copy.run("update-ref", "--no-deref", "HEAD", head)
    return copy


def add_remote(copy: Repo, name: str, remote: Repo) -> None:
    copy.run("remote", "add", "--", name, str(remote.root))


@contextmanager
def sealed(settings_file: Path) -> Iterator[None]:
    """Hide the user's git settings and variables, which could rewrite a remote's address or run a hook."""
    settings_file.write_text(_SEALED_SETTINGS, encoding="utf-8")
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if _REDIRECTING.fullmatch(name)}
    ours = {"GIT_CONFIG_GLOBAL": str(settings_file), "GIT_CONFIG_NOSYSTEM": "1"}
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        os.environ.update(hidden)
