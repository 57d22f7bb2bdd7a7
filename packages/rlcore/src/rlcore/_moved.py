"""Where the classes and functions that stored pickles name have moved to.

A pickle names a class by its module, even a private one. When such a class moves, add its old place here.
"""

import pkgutil
import sys
from types import ModuleType

#: For each module that is gone, the present `module:name` of what a pickle may ask it for.
_MOVED = {
    "rlcore.envs._batch_member": {
        "Description": "rlcore.envs._batch.member:Description",
        "Member": "rlcore.envs._batch.member:Member",
    },
    "rlcore.envs._batch_simulation": {"LocalMemory": "rlcore.envs._batch.pool:LocalMemory"},
    "rlcore.envs._check": {"check_env_specs": "rlcore.envs._core.check:check_env_specs"},
    "rlcore.envs._closed_loop": {"Packer": "rlcore.envs._fast.policy_loop:Packer"},
    "rlcore.envs._rollout": {"decide": "rlcore.envs._core.policies:decide"},
    "rlcore.envs._simulator": {
        "FrameSkip": "rlcore.envs._fast.simulator:FrameSkip",
        "SimulatorWrapper": "rlcore.envs._fast.simulator:SimulatorWrapper",
    },
    "rlcore.envs._step_mdp": {"step_mdp": "rlcore.envs._core.step_mdp:step_mdp"},
    "rlcore.envs._stepping": {"Stepper": "rlcore.envs._stepper:Stepper"},
    "rlcore.objectives._plan": {"Planner": "rlcore.objectives._networks.plan:Planner"},
}


class _MovedModule(ModuleType):
    """Stands in for a module that is gone, and imports nothing until a pickle asks for one of its names."""

    def __getattr__(self, name: str) -> object:
        place = _MOVED[self.__name__].get(name)
        if place is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(place)


def register_old_modules() -> None:
    for name in _MOVED:
        sys.modules[name] = _MovedModule(name)
