"""Files that have to make way, but may be the user's work. They are moved to a folder that nothing clears."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from . import notices
from .repo import Repo

_MOST_NAMED = 5


def set_aside(repo: Repo, root: Path, paths: Sequence[str]) -> None:
    """Move these paths out of `root`, and say where they are."""
    if not paths:
        return
    kept = repo.state_dir / "kept"
    kept.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=kept))
    named = ", ".join(paths[:_MOST_NAMED])
    if len(paths) > _MOST_NAMED:
        named += f" and {len(paths) - _MOST_NAMED} more"
    # Said first, so that a kill cannot leave a file moved without a word.
    notices.warn(f"Moving what may be your work from {root} to {folder}: {named}")
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(root / path, folder / path)
