"""Transforms: changes to what an env returns and is given."""

from ... import _scope
from ._atari import EndOfLifeTransform, FrameSkipTransform, NoopResetEnv
from ._base import Transform
from ._compose import Compose
from ._entries import ExcludeTransform, RenameTransform, SelectTransform, SqueezeTransform, UnsqueezeTransform
from ._episodes import InitTracker, RewardSum, StepCounter
from ._images import CatFrames, GrayScale, Resize, ToTensorImage
from ._primer import TensorDictPrimer
from ._ranges import ClipTransform, RewardScaling, SignTransform
from ._transformed_env import TransformedEnv
from ._values import CatTensors, DoubleToFloat, ObservationNorm
from ._vecnorm import VecNorm

__all__ = [
    "CatFrames",
    "CatTensors",
    "ClipTransform",
    "Compose",
    "DoubleToFloat",
    "EndOfLifeTransform",
    "ExcludeTransform",
    "FrameSkipTransform",
    "GrayScale",
    "InitTracker",
    "NoopResetEnv",
    "ObservationNorm",
    "RenameTransform",
    "Resize",
    "RewardScaling",
    "RewardSum",
    "SelectTransform",
    "SignTransform",
    "SqueezeTransform",
    "StepCounter",
    "TensorDictPrimer",
    "ToTensorImage",
    "Transform",
    "TransformedEnv",
    "UnsqueezeTransform",
    "VecNorm",
]

_scope.explain_missing_names(__name__)
