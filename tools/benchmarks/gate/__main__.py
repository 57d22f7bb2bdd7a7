"""How often rlbench cries wolf, how often it catches a real regression, and how long it takes.

    python -m tools.benchmarks.gate CAMPAIGN [--runs N] [--busy N] [--beside REVISION]

`--busy` starts that many spinning processes, for a machine that has no other load. `--beside` repeats each run with
the rlbench of that revision.
"""

import argparse
import tempfile
from pathlib import Path

from . import on_rlcore, on_samples, simulation
from .running import Campaign, Gate, neighbours

CAMPAIGNS = {
    "unchanged": (on_samples.unchanged, 100),
    "plain-rule": (on_samples.plain_rule, 10),
    "planted": (on_samples.planted, 2),
    "small": (on_samples.small, 10),
    "budgets": (on_samples.budgets, 2),
    "rlcore-typical": (on_rlcore.typical, 4),
    "rlcore-docs": (on_rlcore.docs, 1),
    "rlcore-small": (on_rlcore.small, 10),
    "rlcore-selection": (on_rlcore.selection, 30),
    "simulated": (simulation.simulated, 500),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("campaign", choices=CAMPAIGNS)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--busy", type=int, default=0)
    parser.add_argument("--beside", metavar="REVISION")
    parser.add_argument("--folder", type=Path, help="Keep the projects and the map here, for the next campaign.")
    options = parser.parse_args()
    run, runs = CAMPAIGNS[options.campaign]
    with tempfile.TemporaryDirectory() as scratch, neighbours(options.busy):
        folder = (options.folder or Path(scratch)).resolve()
        gates = [Gate("this checkout", folder / "cache")]
        if options.beside:
            gates.append(Gate.of(options.beside, Path(scratch)))
        run(Campaign(folder, Path(scratch), gates, options.runs or runs))


if __name__ == "__main__":
    main()
