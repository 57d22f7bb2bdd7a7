"""The parts of TorchRL that rlcore leaves out on purpose. Importing one of their names says so."""

import re
import sys
from functools import partial

#: For each area, patterns for the names of its classes and functions, and of its modules.
_AREAS = {
    "multi-agent training": (
        "MultiAgent|QMixer|VDNMixer|MAPPO|IPPO|Marl|check_marl|CrossGroupCritic|PettingZoo|Vmas|SMACv2|Meltingpot",
        "multiagent|pettingzoo|vmas|smacv2|meltingpot",
    ),
    "model-based training": (
        "ModelBased|Dreamer|WorldModel|GPWorldModel|RSSM|Obs(En|De)coder|(CEM|MPPI|MPC)Planner|TdMpc|ImaginedEnv|MCTS"
        "|(EXP3|PUCT|UCB|UCB1Tuned)Score|SimplicialNormalization|SymExpTwoHot|ExponentialQuadraticCost"
        "|categorical_kl_|two_hot_",
        "model_based|planners|mcts|dreamer.*|world_model.*|tdmpc2|pilco",
    ),
    "language-model training": (
        "LLM|LMHead|Prompt|.*Tokeniz|History$|ContentBase|RolloutFromModel|RewardData|PairwiseDataset|.*KLController"
        "|TopKRewardSelector|create_infinite_iterator|get_dataloader",
        "llm|rlhf",
    ),
    "offline datasets": (".*ExperienceReplay$", "datasets"),
    "trainers": (".*Trainer$", "trainers"),
}


def _refuse_name(module: str, name: str) -> None:
    for area, (names, _) in _AREAS.items():
        if re.match(names, name):
            raise ImportError(_message(f"{module}.{name}", area))
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _message(name: str, area: str) -> str:
    return f"{name} is out of scope: rlcore has nothing for {area}. Use TorchRL for that."


def explain_missing_names(module: str) -> None:
    vars(sys.modules[module])["__getattr__"] = partial(_refuse_name, module)


class _MissingModules:
    """The last of Python's finders, so it is asked only about modules that do not exist."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name.startswith(f"{__package__}."):
            for area, (_names, modules) in _AREAS.items():
                if re.fullmatch(modules, name.rpartition(".")[2]):
                    raise ModuleNotFoundError(_message(name, area))


def explain_missing_modules() -> None:
    sys.meta_path.append(_MissingModules)
