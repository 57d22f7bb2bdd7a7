"""Ten algorithms, ready to train. Each has a short module here, which shows how its parts fit together."""

from ._run.envs import make_env
from ._run.errors import TrainingError
from ._run.training import Result, load_policy, train

__all__ = ["Result", "TrainingError", "load_policy", "make_env", "train"]
