"""Keeps the tests of an exported commit from importing the user's checkout, where an editable install leads.

This file is copied out as `sitecustomize.py`, and runs in whichever Python the test command starts. So it uses nothing
but the standard library, and no recent syntax. It avoids `pathlib`, which would slow the start of every process.
"""
# ruff: noqa: PTH118, PTH120, PTH206

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class Redirection:
    def __init__(self, checkout: str, export: str) -> None:
        self._checkout, self._export = os.path.realpath(checkout), os.path.realpath(export)
        others = map(os.path.realpath, (export, sys.prefix, sys.base_prefix))
        self._others = [folder for folder in others if folder != self._checkout and _holds(self._checkout, folder)]

    def moved(self, path: str) -> str:
        """The same place in the export. An environment that is kept inside the checkout stays where it is."""
        real = os.path.realpath(path)
        if not _holds(self._checkout, real) or any(_holds(folder, real) for folder in self._others):
            return path
        inside = os.path.relpath(real, self._checkout)
        if "site-packages" in inside.split(os.sep):
            return path
        return os.path.normpath(os.path.join(self._export, inside))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Refuse whatever another finder would still take from the checkout."""
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if spec.has_location and spec.origin and self.moved(spec.origin) != spec.origin:
                raise ImportError(f"{name} would be imported from your checkout, and not from the commit under test.")
            return spec
        return None


def install(checkout: str, export: str) -> None:
    _run_the_shadowed_sitecustomize()
    redirection = Redirection(checkout, export)
    sys.path[:] = map(redirection.moved, sys.path)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            _redirect_setuptools_finder(module, redirection)
    sys.meta_path.insert(0, redirection)


def _redirect_setuptools_finder(finder: ModuleType, redirection: Redirection) -> None:
    packages = getattr(finder, "MAPPING", {})
    for package, path in packages.items():
        packages[package] = redirection.moved(path)
    for paths in getattr(finder, "NAMESPACES", {}).values():
        paths[:] = map(redirection.moved, paths)


def _run_the_shadowed_sitecustomize() -> None:
    sys.path.remove(os.path.dirname(__file__))
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own


def _holds(folder: str, path: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
