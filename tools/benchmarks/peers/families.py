"""Which benchmarks belong together, how fast each family should be, and which floor lies under it."""

import os
import re
from dataclasses import dataclass
from statistics import geometric_mean

from .measuring import Row, Rows

_WORKERS = min(2, os.cpu_count() or 1)
_BUFFER_READS = r"test_rb_(sample|iterate)\["
# The 89 rows that TorchRL's own benchmark comment has on a CPU.
_CLASSIC = re.compile(
    r"test_(single|a?sync|simple|transformed|serial|parallel)$|test_(step_mdp_speed|values|gae_speed)\["
    r"|test_\w+_speed\[False-None\]|test_rb_(sample|iterate|populate)\[(?!.*sampler\d)"
)
CLASSIC_ROWS, CLASSIC_TARGET = 89, 5


@dataclass(frozen=True)
class Family:
    title: str
    pattern: str
    target: float | None = None
    on_average: bool = False
    """The target is for the geometric mean, with no row slower. Otherwise it is for every row."""
    floor: str | None = None
    """A case of `test_floor`: what no library can avoid."""
    floors_a_call: float = 1

    def holds(self, ratios: list[float]) -> bool:
        assert self.target
        if self.on_average:
            return geometric_mean(ratios) >= self.target and min(ratios) >= 1
        return min(ratios) >= self.target

    def floor_seconds(self, rows: Rows) -> float | None:
        row = rows.get(f"test_floor[{self.floor}]")
        return row.ours * self.floors_a_call if row and row.ours else None


# A benchmark belongs to the first family that matches.
FAMILIES = (
    Family("Training loops", "test_users_loop", 1),
    Family("Rollout", "test_simple", 5, floor="cheetah"),
    Family("Rollout, transformed", "test_transformed", 5, floor="cheetah-short-episodes"),
    Family("SerialEnv", "test_serial", 5, floor="cheetah", floors_a_call=3),
    Family("ParallelEnv", "test_parallel", 5, floor="cheetah", floors_a_call=3 / min(3, os.cpu_count() or 1)),
    Family("Rollout, CartPole", "test_cartpole", 20, floor="cartpole"),
    Family("Rollout, with a policy", "test_mlp_policy", 1.6),
    Family("Rollout, under each transform", "test_under_transform", 1),
    Family("Collector", "test_single$", 5, floor="cheetah-short-episodes", floors_a_call=0.1),
    Family("Collectors, two workers", "test_a?sync$", 5, floor="cheetah-short-episodes", floors_a_call=0.1 / _WORKERS),
    Family("Collector, pixels", "test_single_pixels", 1.5, floor="pong"),
    Family("Collectors, two workers, pixels", "test_a?sync_pixels", 1.5, floor="pong", floors_a_call=1 / _WORKERS),
    Family("Collector, further options", "test_collecting_with", 1),
    Family("MultiStep and split_trajectories", "test_postproc", 1),
    Family("Specs, random values", "test_spec_rand", 1),
    Family("step_mdp", "test_step_mdp_speed", 4),
    Family("TD(0)", r"test_values\[td0", 2.5, floor="copy-values"),
    Family("GAE, TD(1), TD(λ)", "test_values", 8, floor="copy-values"),
    Family("GAE, small batches", "test_gae_speed", 8),
    Family("Sample, list storage", _BUFFER_READS + ".*ListStorage", 3, floor="gather-rows"),
    Family("Sample", _BUFFER_READS, 8, floor="gather-rows"),
    Family("Sample, small rows", "test_rb_sample_small_rows", 4),
    Family("Populate, mapped storage", "test_rb_populate.*Memmap", 2, floor="copy-rows"),
    Family("Populate", "test_rb_populate", 8, floor="copy-rows"),
    Family("Extend and sample", "test_rb_extend_sample"),
    Family("Losses, forward", r"test_\w+_speed\[False-None", 2, on_average=True),
    Family("Losses, with backward", r"test_\w+_speed\[False-backward", 1.6, on_average=True),
    Family("Losses, compiled", r"test_\w+_speed\[(True|reduce-overhead)-", 1.15, on_average=True),
    Family("Further losses, shifted GAE", "test_(ppo_variants|discrete_sac|shifted_gae)", 1),
    Family("Recurrent modules, noise", "test_(recurrent|ornstein)", 1),
    Family("MultiStep, writers, stored rows", "test_(multi_step|buffer_writers|stored_rows)", 1),
    Family("Other", "(?!test_floor|test_recipe|test_vector_rollout)"),
)


def group(rows: Rows) -> list[tuple[Family, list[Row]]]:
    """The families that have rows, in order."""
    members: dict[Family, list[Row]] = {family: [] for family in FAMILIES}
    for name in sorted(rows):
        if found := next((family for family in FAMILIES if re.match(family.pattern, name)), None):
            members[found].append(rows[name])
    return [(family, found) for family, found in members.items() if found]


def classic_ratios(rows: Rows) -> list[float]:
    return [row.ratio for name, row in rows.items() if row.ratio and _CLASSIC.match(name)]
