"""The algorithms by name, and their hyperparameters."""

import difflib
import functools
import inspect
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from .. import a2c, cql, ddpg, dqn, iql, ppo, redq, reinforce, sac, td3
from ..base import Recipe, Settings
from .errors import TrainingError


class Algorithm(NamedTuple):
    recipe: type[Recipe[Any]]
    settings: type[Settings]


ALGORITHMS = {
    "ppo": Algorithm(ppo.PPO, ppo.Settings),
    "a2c": Algorithm(a2c.A2C, a2c.Settings),
    "reinforce": Algorithm(reinforce.Reinforce, reinforce.Settings),
    "dqn": Algorithm(dqn.DQN, dqn.Settings),
    "sac": Algorithm(sac.SAC, sac.Settings),
    "td3": Algorithm(td3.TD3, td3.Settings),
    "ddpg": Algorithm(ddpg.DDPG, ddpg.Settings),
    "redq": Algorithm(redq.REDQ, redq.Settings),
    "cql": Algorithm(cql.CQL, cql.Settings),
    "iql": Algorithm(iql.IQL, iql.Settings),
}


def is_file(name: str) -> bool:
    """Whether this names a recipe of the user's own."""
    return name.endswith(".py")


def label(name: str) -> str:
    """What a run's records call the algorithm. A file's folder is left out, so that the file can be moved."""
    return Path(name).name if is_file(name) else name


def find(name: str) -> Algorithm:
    if is_file(name):
        try:
            return _load(Path(name).resolve(), Path(name).read_bytes())
        except OSError as error:
            raise TrainingError(f"The recipe {name} cannot be read: {error}. Check its path.") from error
    if name not in ALGORITHMS:
        raise TrainingError(f"There is no algorithm {name!r}. {_suggest(name, ALGORITHMS)}")
    return ALGORITHMS[name]


@functools.cache
def _load(path: Path, source: bytes) -> Algorithm:
    """Run a recipe's file, once for as long as it stays the same."""
    module = ModuleType(f"_rlcore_recipe_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise TrainingError(f"The recipe {path} raised {type(error).__name__}: {error}") from error
    classes = [each for each in vars(module).values() if inspect.isclass(each)]
    own = [each for each in classes if issubclass(each, Recipe) and each.__module__ == module.__name__]
    recipes = [each for each in own if not any(other is not each and issubclass(other, each) for other in own)]
    settings = vars(module).get("Settings")
    if len(recipes) != 1 or inspect.isabstract(recipes[0]):
        raise TrainingError(f"{path} must define one complete recipe. Start from a copy of one in rlcore/recipes.")
    if not (inspect.isclass(settings) and issubclass(settings, Settings)):
        raise TrainingError(f"{path} has no class Settings. Start from a copy of a file in rlcore/recipes.")
    return Algorithm(recipes[0], settings)


def settings_for(name: str, values: Mapping[str, object]) -> Settings:
    """The algorithm's defaults, overridden by these values, which may be text as it is typed."""
    kind = find(name).settings
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    checked = {}
    for key, value in values.items():
        if key not in types:
            raise TrainingError(f"{name} has no setting {key!r}. {_suggest(key, types)}")
        try:
            checked[key] = msgspec.convert(_parse(key, value), types[key], strict=False)
        except msgspec.ValidationError as error:
            raise TrainingError(f"{key} cannot be {value!r}: {error}. Its default is {getattr(kind(), key)}.") from None
    return kind(**checked)


def _parse(key: str, value: object) -> object:
    if not isinstance(value, str):
        return value.item() if hasattr(value, "item") else value
    if key == "hidden":
        return [_parse("", width) for width in value.strip("[]() ").replace(",", " ").split()]
    try:
        return float(value)
    except ValueError:
        return None if value.strip().lower() == "none" else value.strip()


def _suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, 1)
    return f"{f'Did you mean {close[0]}? ' if close else ''}Choose from {', '.join(known)}."
