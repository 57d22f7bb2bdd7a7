"""Running git so that a commit's `.gitattributes` count, and not those of whatever is checked out.

git 2.39 reads attributes only from the working tree and the index. So it is shown a scratch working tree and no index.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from .objects import read_objects
from .repo import Repo, call

NO_USER_ATTRIBUTES = ("-c", f"core.attributesFile={os.devnull}")


def call_apart(
    repo: Repo, *args: str, files: Mapping[str, bytes] = {}, stdin: bytes = b"", ok: tuple[int, ...] = (0,)
) -> subprocess.CompletedProcess[bytes]:
    """Run git on `repo` as if only these files were checked out. With any, it takes no input, and is supervised."""
    with tempfile.TemporaryDirectory(prefix="rlrelease-") as scratch:
        folder = Path(scratch, "tree")
        folder.mkdir()
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
            (folder / path).chmod(0o700)  # It may be a merge driver.
        env = {
            "GIT_DIR": str(repo.git_dir),
            "GIT_WORK_TREE": str(folder),
            "GIT_INDEX_FILE": str(Path(scratch, "index")),
            "GIT_ATTR_NOSYSTEM": "1",
        }
        # From git 2.43, `attr.tree` names a commit to read them from. One that does not exist is ignored.
        settings = (*NO_USER_ATTRIBUTES, "-c", "attr.tree=", "-c", "core.fsmonitor=false")
        return call(folder, *settings, *args, stdin=stdin, env=env, ok=ok, supervised=bool(files))


def governing(repo: Repo, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
    """The `.gitattributes` files of `tree` that bear on any of `paths`."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    return files_in(repo, tree, (str(folder / ".gitattributes") for folder in folders))


def files_in(repo: Repo, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
    """Those of `paths` that `tree` has, for `call_apart`. A path that would lead out of its folder is left out."""
    inside = [path for path in paths if not path.startswith("/") and ".." not in path.split("/")]
    contents = read_objects(repo, [f"{tree}:{path}" for path in inside])
    return {path: content for path, content in zip(inside, contents, strict=True) if content is not None}
