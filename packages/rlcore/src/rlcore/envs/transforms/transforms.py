"""The transforms again, under the longer module name that TorchRL also gives them."""

from . import *  # noqa: F403
from ._mapping import for_each_key

#: Private in TorchRL, but its tutorial on writing an environment imports it.
_apply_to_composite = for_each_key
