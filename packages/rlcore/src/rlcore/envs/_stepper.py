"""Running an env in batches, each going on from where the last one stopped. Collectors are built on this."""

from tensordict import TensorDictBase

from .._module_bypass import bypass
from ._core import policies, rollout
from .common import EnvBase


class Stepper:
    """Steps any env as a loop over `step_and_maybe_reset` would, on a fast path where the env has one.

    `data` is the input of the next step. It is None until the first reset, and may be read, edited or replaced.
    """

    def __init__(self, env: EnvBase) -> None:
        self.env = env
        self.data: TensorDictBase | None = None

    def reset(self) -> TensorDictBase:
        """Start new episodes."""
        self.data = self.env.reset()
        return self.data

    def run(
        self, steps: int, policy: policies.Policy | None = None, out: TensorDictBase | None = None
    ) -> TensorDictBase:
        """The next steps, with the batch size `[*env.batch_size, steps]` and no dimension names.

        Args:
            policy: A function of a TensorDict, as from `policies.as_policy`. With None, actions are random.
            out: Memory to write the steps into and return, instead of new memory. It has that batch size and every
                entry of a step. Its other entries are left alone.
        """
        start = self.reset() if self.data is None else self.data
        fast_path = self.env._fast_path()
        result = None if fast_path is None else fast_path.run(start, policy, steps, carry_on=True, out=out)
        batch, self.data = result or self._run_plainly(start, policy, steps)
        return batch if out is None or batch is out else out.update_(batch)

    def _run_plainly(
        self, data: TensorDictBase, policy: policies.Policy | None, steps: int
    ) -> tuple[TensorDictBase, TensorDictBase]:
        act, records = self.env.rand_action if policy is None else bypass(policy), []
        for _ in range(steps):
            policies.decide(act, data)
            record, data = self.env.step_and_maybe_reset(data)
            records.append(record)
        return rollout.join(records, None), data
