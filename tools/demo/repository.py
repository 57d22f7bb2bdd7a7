"""The made-up project's git history: a trunk, two release branches, pull requests and a merge queue."""

import random
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import msgspec

from ..release.git.repo import Repo, call
from ..release.merging import state as merges
from ..release.merging.queue import Batch, Queue

AREAS = ("buffer", "collector", "env", "loss", "sampler", "spec", "transform", "logger")
FIRST_NUMBER = 100
_MONTH = 30 * 86_400
_TITLES = (
    "[Feature] Let each {} take a device",
    "[Feature] Give the {} a state dict",
    "[Refactor] Split the {} into two modules",
    "[Performance] Avoid a copy in the {}",
    "[Doc] Describe the {}'s keys",
    "[BugFix] Keep the {}'s dtype after a reset",
    "[BugFix] Seed the {} in worker processes",
)
_QUARANTINE = """\
[[tests]]
test = "{test}"
owner = "@demo"
reason = "A race between two workers"
issue = 7
expires = {expires}
fails-with = ["TimeoutError: {{any}}"]
"""
_STACK = 3


@dataclass(frozen=True)
class Made:
    repo: Repo
    trunk: list[str]
    """Oldest first."""
    heads: dict[int, str]
    """Of the open pull requests. The first few are a stack."""


def make(folder: Path, commits: int, pulls: int, quarantined: str) -> Made:
    folder.mkdir(parents=True)
    call(folder, "init", "--quiet", "--initial-branch=main")
    repo, chance = Repo.open(folder), random.Random(0)
    stream = [_commit("main", "Start", {"quarantine.toml": _quarantine(quarantined)}, _MONTH)]
    fixes = {}
    for index in range(1, commits):
        area = chance.choice(AREAS)
        title = f"{chance.choice(_TITLES).format(area)} (#{FIRST_NUMBER + index})"
        is_isolated = "BugFix" in title and chance.random() < 0.7
        files = {f"fixes/{index}.py" if is_isolated else f"src/{area}.py": f"version = {index}\n"}
        if is_isolated:
            fixes[index] = title, files
        stream.append(_commit("main", title, files, _MONTH * (commits - index) // commits))
    _import(repo, stream)
    trunk = repo.text("rev-list", "--reverse", "main").split()
    for minor, cut in enumerate((commits // 2, commits * 4 // 5), 5):
        _release(repo, trunk, f"0.{minor}", cut, [(index, *fixes[index]) for index in fixes if index > cut][:3])
    heads = _open_pulls(repo, trunk, pulls)
    _enqueue(repo, heads)
    return Made(repo, trunk, heads)


def _quarantine(test: str) -> str:
    return _QUARANTINE.format(test=test, expires=date.today() + timedelta(days=14))


def _release(repo: Repo, trunk: list[str], series: str, cut: int, picks: list[tuple[int, str, dict[str, str]]]) -> None:
    branch = f"release/{series}.1"
    stream = [f"reset refs/{name}\nfrom {trunk[cut]}\n" for name in (f"tags/v{series}.0", f"heads/{branch}")]
    for index, title, files in picks:
        stream.append(_commit(branch, f"{title}\n\n(cherry picked from commit {trunk[index]})", files, 0))
    _import(repo, stream)


def _open_pulls(repo: Repo, trunk: list[str], count: int) -> dict[int, str]:
    heads: dict[int, str] = {}
    for index in range(count):
        number, area = FIRST_NUMBER + len(trunk) + index, AREAS[index % len(AREAS)]
        message = _TITLES[index % len(_TITLES)].format(area)
        branch, parent = f"topic-{number}", trunk[-1 - index % 8]
        if index < _STACK:
            branch, parent = f"gh/demo/{index + 1}/orig", heads.get(number - 1, trunk[-10])
            message += f"\n\nghstack-source-id: {parent}\nPull-Request: https://example.invalid/demo/demo/pull/{number}"
        start = f"reset refs/heads/{branch}\nfrom {parent}\n"
        _import(repo, [start, _commit(branch, message, {f"src/{area}.py": f"pull = {number}\n"}, 0)])
        heads[number] = repo.resolve(branch)
    return heads


def _enqueue(repo: Repo, heads: Mapping[int, str]) -> None:
    """The stack's two lowest pull requests wait, and the first is being tested."""
    now, lowest = int(time.time()), list(heads.items())[:2]
    requests = tuple(
        merges.Request(number, number, "demo", "main", (merges.Version(number, head),), now, "queued")
        for number, head in lowest
    )
    batch = Batch(lowest[0][1], (lowest[0][0],), (), now, now)
    state = merges.State(requests=requests, queues={"main": Queue(batch)})
    _import(repo, [_commit(merges.REF, "Queue", {merges.FILE: msgspec.json.encode(state).decode()}, 0)])


def _commit(ref: str, message: str, files: Mapping[str, str], age: int) -> str:
    """In the language of `git fast-import`."""
    name = ref if ref.startswith("refs/") else f"refs/heads/{ref}"
    header = f"commit {name}\ncommitter Demo <demo@example.invalid> {int(time.time()) - age} +0000\n"
    return header + _data(message) + "".join(f"M 100644 inline {path}\n{_data(text)}" for path, text in files.items())


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"


def _import(repo: Repo, stream: list[str]) -> None:
    repo.run("fast-import", "--quiet", stdin="".join(stream).encode())
