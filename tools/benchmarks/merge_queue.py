"""Put 100 pull requests through the bot's merge queue on the tests' fake GitHub, and count the CI runs.

    python -m tools.benchmarks.merge_queue [--seed 0] [--jobs 4]

The campaign is that of `queue_simulation`. Each pull request has passed by itself, so the 5 bad ones fail only on top
of the trunk. The bot sees nothing but events. Exits 1 unless all the good ones land, and no bad one, within 50 runs.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from .queue_simulation import TARGET, Campaign
from .stacks import isolate, support


def play(github: Any, folder: Path, campaign: Campaign) -> bool:
    community = support("community")
    team = community.Community(github, folder, {"rlrelease.toml": "[merge]\nqueue = true\n", **community.CI_FILE})
    numbers = [team.ready(str(request)) for request in campaign.requests]
    for number in numbers:
        team.say(number, "@rlbot merge")
    asked = len(github.calls)

    def judge(files: list[str]) -> dict[str, str]:
        failures = campaign.failures([int(name) for name in files])
        logs = {
            job: {each.test: f"AssertionError: {each.test}" for each in failures if each.job == job}
            for job in campaign.jobs
        }
        return {job: community.failing(**tests) if tests else "success" for job, tests in logs.items()}

    runs = len(team.drain(judge))
    landed = {int(name) for name in team.files()}
    good = set(campaign.requests) - campaign.bad.keys()
    print(f"Landed {len(landed & good)} of {len(good)} good pull requests, and {len(landed - good)} bad ones.")
    print(f"CI runs: {runs}")
    print(f"Calls to GitHub: {asked:,} to queue them, and {len(github.calls) - asked:,} to test and land them.")
    return landed == good and runs <= TARGET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, support("github.fake").FakeGitHub(Path(name)) as github:
        isolate(Path(name), github)
        os.environ.update(github.environment)
        github.limits.remaining = None
        met = play(github, Path(name), Campaign(options.seed, options.jobs))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
