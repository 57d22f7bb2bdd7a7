"""What a contender hands over once it is set up."""

from collections.abc import Callable, Iterator
from typing import Any

#: From a batch of observations to the actions that the policy likes best, as Gymnasium's arrays.
Greedy = Callable[[Any], Any]
#: The policy, and a generator that learns from one more batch and yields the steps so far.
Training = tuple[Greedy, Iterator[int]]
