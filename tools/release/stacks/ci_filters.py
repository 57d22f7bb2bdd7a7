"""Workflows that never test a stack.

Many run only for pull requests into the trunk, as GitHub's starter workflows do. A stacked pull request goes into a
`gh/USER/N/base` branch.
"""

from collections import defaultdict

from ..git import objects
from ..git.repo import Repo
from ..github import triggers

_FOLDER = ".github/workflows"


def advice(repo: Repo, commit: str, target: str, slot: str) -> str | None:
    """What to do about the commit's workflows that would test a pull request into `target`, but not this slot's."""
    files_by_filter = defaultdict(list)
    for path, text in _workflows(repo, commit).items():
        if key := triggers.excluding_filter(text, target=target, base=f"{slot}/base", head=f"{slot}/head"):
            files_by_filter[key].append(path)
    sentences = []
    for key, paths in files_by_filter.items():
        cure = 'Add "gh/*/*/base" to it' if key.endswith(".branches") else "Take out the pattern that matches"
        sentences.append(f"The filter `{key}` in {', '.join(paths)} leaves out {slot}/base. {cure}, and submit again.")
    if not sentences:
        return None
    return " ".join(["Some workflows do not run for a stack.", *sentences])


def _workflows(repo: Repo, commit: str) -> dict[str, bytes]:
    folder = f"{commit}:{_FOLDER}"
    if objects.read_objects(repo, [folder]) == [None]:
        return {}
    entries = objects.list_tree(repo, folder)
    names = [name for name in entries if "/" not in name and name.endswith((".yml", ".yaml"))]
    texts = objects.read_objects(repo, [entries[name].sha for name in names])
    return {f"{_FOLDER}/{name}": text or b"" for name, text in zip(names, texts, strict=True)}
