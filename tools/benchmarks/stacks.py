"""Time `stack` against ghstack on one tall stack, and print how many times faster it is.

    python -m tools.benchmarks.stacks [--commits 50] [--rounds 2]

Both run as whole processes against the tests' fake GitHub over HTTPS, taking turns, each in a repository of its own.
Every pull request has a passing workflow and an approval, which `land` must read and ghstack does not. The fake has
its rate limits turned off, or a tall stack would only measure the wait for them.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TOOLS = {"rlrelease": ("tools.release", "stack"), "ghstack": ("ghstack",)}
SETTINGS = '[stack]\napprovals = 1\n[triage]\nrequired = ["test"]\n'


@dataclass(frozen=True)
class Cost:
    seconds: float
    pushes: int
    calls: int


def support(name: str) -> Any:
    """A module of the tests' own, which has no types."""
    return import_module(f"tests.support.{name}")


def story(github: Any, folder: Path, tool: str, commits: int, over_https: bool) -> Iterator[tuple[str, Cost]]:
    clone = support("repos").Repository.create(folder, "--initial-branch=main")
    clone.commit("Start", {"rlrelease.toml": SETTINGS})
    hosted = github.host(clone, f"acme/{folder.name}", by_path=not over_https)
    clone.git("switch", "-qc", "work")
    for number in range(commits):
        clone.commit(f"Add file {number}", {f"{number}.txt": "text\n"})

    def run(*args: str) -> Cost:
        pushes, calls, start = hosted.push_count, len(github.calls), time.perf_counter()
        subprocess.run([sys.executable, "-m", *TOOLS[tool], *args], cwd=folder, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        # The fake catches up with pushes when it is next asked, which is not to be charged to the next command.
        assert len(hosted.pulls) == commits
        return Cost(seconds, hosted.push_count - pushes, sum("/api/" in call.path for call in github.calls[calls:]))

    yield "first submit", run("submit")
    yield "submit with no change", run("submit")
    bottom = clone.sha(f"HEAD~{commits - 1}")
    clone.git("checkout", "-q", bottom)
    clone.write({"0.txt": "better\n"})
    clone.git("commit", "-qa", "--amend", "--no-edit")
    clone.git("rebase", "-q", "--onto", "HEAD", bottom, "work")
    yield "amend the bottom", run("submit")
    for pull in hosted.pulls.values():
        support("github.routes.actions").CI(github, hosted).run(pull.head_sha).job("test")
        support("github.routes.reviews").add(hosted, pull.number, "reviewer", "APPROVED")
    yield "land", run("land", f"{hosted.url}/pull/{commits}")
    if hosted.bare.sha("main^{tree}") != clone.sha("work^{tree}") or list(hosted.branches()) != ["main"]:
        sys.exit(f"{tool} did not land the stack.")


def isolate(home: Path, github: Any) -> None:
    """Keep the user's own settings and tokens away from both tools."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "GITHUB_", "GH_", "GHSTACK", "XDG_", "OAUTH_")):
            del os.environ[name]
    reach = {name: value for name, value in github.environment.items() if not name.startswith(("GITHUB_", "GH_"))}
    os.environ.update(reach, HOME=str(home), PYTHONPATH=str(ROOT), GIT_CONFIG_NOSYSTEM="1")
    # pip compiled ghstack's modules when it installed them. A checkout's are compiled by their first use.
    compileall.compile_dir(ROOT / "tools/release", quiet=1)
    (home / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.invalid\n")
    token = support("github.fake").TOKEN
    keys = f"github_url = {github.address}\ngithub_oauth = {token}\ngithub_username = maintainer\n"
    (home / ".ghstackrc").write_text(f"[ghstack]\n{keys}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--commits", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--https", action="store_true", help="push and fetch over HTTPS too, not by path")
    options = parser.parse_args()
    if min(options.commits, options.rounds) < 1:
        parser.error("--commits and --rounds must be at least 1")

    costs: dict[str, dict[str, list[Cost]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch, support("github.fake").FakeGitHub(Path(scratch), https=True) as fake:
        isolate(Path(scratch), fake)
        fake.limits.remaining = None
        for turn in range(options.rounds):
            stories = [story(fake, Path(scratch, f"{t}{turn}"), t, options.commits, options.https) for t in TOOLS]
            for results in zip(*stories, strict=True):
                for tool, (step, cost) in zip(TOOLS, results, strict=True):
                    costs[step][tool].append(cost)

    print(f"{'seconds, pushes, API calls':26}{'rlrelease':>18}{'ghstack':>18}{'ratio':>8}")
    for step, by_tool in costs.items():
        ours, theirs = (statistics.median(cost.seconds for cost in each) for each in by_tool.values())
        counts = [f"{each[-1].pushes:5}{each[-1].calls:5}" for each in by_tool.values()]
        print(f"{step:26}{ours:8.2f}{counts[0]}{theirs:8.2f}{counts[1]}{theirs / ours:7.2f}x")


if __name__ == "__main__":
    main()
