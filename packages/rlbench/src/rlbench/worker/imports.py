"""Making a side import its own code, and proving that it did.

An editable install, PYTHONPATH or a conftest can each give both sides the same code, and then every gate passes.
"""

import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_TEST_PACKAGES = ("test", "tests")


class OwnCode:
    """An import hook that lets the project's modules come from this side's folder alone.

    `names` are the project's top-level modules, and `homes` says where some must come from, whatever the path says.
    """

    def __init__(
        self, folder: str, names: list[str], homes: dict[str, list[str]], suite: list[str], origins: list[str]
    ) -> None:
        self.folder, self._names, self._homes = folder, set(names), homes
        self._suite, self._origins = suite, origins
        self._seen: set[str] = set()
        self.used = False
        self.foreign: str | None = None

    def places(self) -> list[str]:
        """The files and folders that hold the side's code and the suite."""
        return [self.folder, *self._suite]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._names:
            return None
        if name in self._homes and (spec := PathFinder.find_spec(name, self._homes[name])) and spec.has_location:
            return spec
        elsewhere = None
        for finder in sys.meta_path:
            if finder is not self and (spec := finder.find_spec(name, path, target)):
                if not spec.has_location or within(spec.origin or "", self.places()):
                    return spec
                elsewhere = spec.origin
        if elsewhere:
            raise ModuleNotFoundError(f"No module named {name!r} on this side ({elsewhere} is not its own)", name=name)
        return None

    def check(self) -> None:
        """Look at each module that was loaded since the last look."""
        for key in sys.modules.keys() - self._seen:
            self._seen.add(key)
            module = attributes(sys.modules.get(key))
            # The key may be an alias for someone else's module.
            name, file = str(module.get("__name__")), module.get("__file__")
            if not isinstance(file, str) or not os.path.isabs(file) or within(file, self._suite):  # noqa: PTH117
                continue
            if within(file, [self.folder]):
                self.used |= not file.endswith(f"{os.sep}conftest.py") and name.partition(".")[0] not in _TEST_PACKAGES
            elif name.partition(".")[0] in self._names or self._is_in_a_checkout(file):
                self.foreign = f"{name} from {file}"

    def _is_in_a_checkout(self, file: str) -> bool:
        return any(within(file, [origin]) and not _is_installed(file, origin) for origin in self._origins)


def attributes(module: object) -> dict[str, object]:
    """Without waking a lazy module, as any ordinary access would."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def _is_installed(file: str, checkout: str) -> bool:
    """Whether it belongs to an environment or a `pip install --target`, which may well be kept inside the checkout."""
    if f"{os.sep}site-packages{os.sep}" in file or f"{os.sep}lib{os.sep}python3" in file:
        return True
    return any(_holds_installs(checkout / folder) for folder in Path(file).relative_to(checkout).parents[:-1])


@cache
def _holds_installs(folder: Path) -> bool:
    return any(folder.glob("*.dist-info/RECORD"))


def within(file: str, places: Sequence[str]) -> bool:
    return any(file == place or file.startswith(place + os.sep) for place in places)
