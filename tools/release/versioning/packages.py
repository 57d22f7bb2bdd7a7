"""Where each package of a repository states its version, which may be far from the manifest that names it."""

import posixpath
from collections.abc import Iterable, Mapping

from . import layout
from .declarations import Declaration, Role


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def declared_in(manifests: Iterable[str], declared: Iterable[Declaration]) -> dict[str, list[Declaration]]:
    """By a package's folder, the declarations in it and in no package below it, the most authoritative first."""
    by_folder: dict[str, list[Declaration]] = {folder_of(path): [] for path in manifests}
    for found in declared:
        path = found.mention.document.path
        folder = folder_of(path)
        while folder not in by_folder and folder != ".":
            folder = folder_of(folder)
        if folder in by_folder and not layout.is_aside(path.removeprefix(f"{folder}/")):
            by_folder[folder].append(found)
    return {folder: sorted(listed, key=_authority) for folder, listed in by_folder.items()}


def stating(manifest: str, by_folder: Mapping[str, list[Declaration]]) -> Declaration | None:
    """The declaration that gives its version to the package that `manifest` names."""
    listed = [found for found in by_folder.get(folder_of(manifest), []) if found.role is not Role.COPY]
    own = [found for found in listed if found.mention.document.path == manifest]
    return next(iter(own or listed), None)


def _authority(found: Declaration) -> tuple[int, ...]:
    return found.role, len(found.mention.fields), found.mention.document.path.count("/")
