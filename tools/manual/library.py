"""A page for each of rlcore's public packages. mkdocstrings fills them in from the docstrings."""

from collections.abc import Iterator
from pathlib import Path

import griffe


def pages(source: Path) -> Iterator[tuple[str, str]]:
    """Each package's name and page. A name that several of them export is on the page of the innermost."""
    top = griffe.load("rlcore", search_paths=[source], allow_inspection=False, resolve_aliases=True)
    assert isinstance(top, griffe.Module)
    homes = {origin: (module.path, name) for module in _exporting(top) for origin, name in _exports(module)}
    for package in sorted({package for package, _ in homes.values()}):
        names = sorted((name for home, name in homes.values() if home == package), key=str.lower)
        opening = f"# `{package}`\n\nThis page is generated from the code. Arguments mean what they do in TorchRL.\n"
        yield package, opening + "".join(f"\n::: {package}.{name}\n" for name in names)


def _exporting(module: griffe.Module) -> Iterator[griffe.Module]:
    """Packages come after their own files, and before their subpackages."""
    inner = [each for each in module.members.values() if isinstance(each, griffe.Module) and each.name[0] != "_"]
    yield from (each for each in inner if not each.is_init_module)
    yield module
    for each in inner:
        if each.is_init_module:
            yield from _exporting(each)


def _exports(module: griffe.Module) -> Iterator[tuple[str, str]]:
    """Where each name is defined, and the name. Those of other libraries are left to their own manuals."""
    for name, member in module.members.items():
        if name in (module.exports or ()) and not name.startswith("_"):
            if not isinstance(member, griffe.Alias):
                yield member.path, name
            elif member.target_path.startswith("rlcore.") and member.kind is not griffe.Kind.ALIAS:
                yield member.final_target.path, name
