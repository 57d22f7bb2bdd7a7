"""Each of TorchRL's names that is out of scope says so when it is imported, and no other name does."""

import importlib
import re

import pytest

PACKAGES = ("collectors", "data", "envs", "envs.libs", "envs.transforms", "modules", "objectives", "objectives.value")
#: The parts of TorchRL's module paths that mark what is out of scope.
LEFT_OUT = re.compile(
    "multiagent|marl|pettingzoo|vmas|smacv2|meltingpot|model_based|planners|mcts|dreamer|world_model|tdmpc|pilco"
    "|llm|rlhf|datasets|trainers"
)
#: These are out of scope too, though TorchRL keeps them beside other things.
ALSO_LEFT_OUT = re.compile("MultiAgent|CrossGroup|Marl|check_marl|WorldModel|LLM|LMHead|Tokeniz|Dreamer|Prompt|MCTS")


def is_refused(package, name):
    try:
        getattr(importlib.import_module(f"rlcore.{package}"), name, None)
    except ImportError as error:
        return "out of scope" in str(error)
    return False


@pytest.mark.parametrize("package", PACKAGES)
def test_names_that_are_out_of_scope(package):
    theirs = importlib.import_module(f"torchrl.{package}")
    homes = {name: str(getattr(getattr(theirs, name, None), "__module__", "")) for name in theirs.__all__}
    expected = {name for name, home in homes.items() if LEFT_OUT.search(home) or ALSO_LEFT_OUT.search(name)}
    assert sorted(expected ^ {name for name in homes if is_refused(package, name)}) == []
