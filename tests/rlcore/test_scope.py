import importlib

import pytest

import rlcore.envs


@pytest.mark.parametrize(
    ("statement", "area"),
    [
        ("from rlcore.modules import MultiAgentMLP", "multi-agent"),
        ("from rlcore.envs.libs.vmas import VmasEnv", "multi-agent"),
        ("from rlcore.objectives import DreamerActorLoss", "model-based"),
        ("import rlcore.envs.llm", "language-model"),
        ("from rlcore.data.datasets.d4rl import D4RLExperienceReplay", "offline datasets"),
        ("from rlcore import trainers", "trainers"),
    ],
)
def test_importing_what_is_left_out_says_so(statement, area):
    with pytest.raises(ImportError, match=f"out of scope: rlcore has nothing for {area}"):
        exec(statement)


def test_other_names_are_missing_in_the_usual_way():
    assert not hasattr(rlcore.envs, "Absent")
    assert importlib.util.find_spec("rlcore.absent") is None
