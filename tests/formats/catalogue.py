"""Every format that we write and later read. `samples/NAME/VERSION/` holds a file as that version wrote it."""

import io
import re
import shutil
import sqlite3
import zipfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import msgspec

SAMPLES = Path(__file__).with_name("samples")
NEWER = 99
STATE = ".git/rlrelease"
GATE = "[[ship.gates]]\nname = 'tests'\nrun = 'cp report.xml {junit}; exit 1'\n[triage]\nreruns = 1\n"
"""It fails as the previous release does, so it passes with that failure excused."""


def _renumbered(data):
    data, count = re.subn(
        rb'((?:format|"version")"? ?[:=] ?|(?:comment|flaky-test) v)\d+', rb"\g<1>%d" % NEWER, data, count=1
    )
    assert count
    return data


def _newer_text(file):
    file.write_bytes(_renumbered(file.read_bytes()))


def _newer_msgpack(file):
    file.write_bytes(msgspec.msgpack.encode(msgspec.msgpack.decode(file.read_bytes()) | {"format": NEWER}))


def _newer_database(file):
    with closing(sqlite3.connect(file)) as database:
        database.execute(f"PRAGMA user_version = {NEWER}")


def _newer_state(file):
    import torch

    state = torch.load(file)
    torch.save(state | {"manifest.json": _renumbered(state["manifest.json"].encode()).decode()}, file)


def _newer_zip(file):
    with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, _renumbered(old.read(name)) if name == "manifest.json" else old.read(name))


@dataclass(frozen=True)
class Format:
    place: str
    """Where the file is in a repository, as a pattern."""
    constant: str
    """What holds the version that is written today."""
    make_newer: Callable[[Path], None] = _newer_text

    @property
    def version(self):
        return resolve_name(self.constant)

    def put(self, sample, repo):
        [file] = sample.iterdir()
        (folder := (repo.path / self.place).parent).mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(file, folder))


_RECORD = "tools.release.git.state:FORMAT"
FORMATS = {
    "release_settings": Format("rlrelease.toml", "tools.release.settings:FORMAT"),
    "release_habits": Format("rlrelease.toml", "tools.release.settings:FORMAT"),
    "journal": Format(f"{STATE}/journal.json", _RECORD),
    "journal_of_several_branches": Format(f"{STATE}/journal.json", _RECORD),
    "unfinished_checkout": Format(f"{STATE}/checkout.json", _RECORD),
    "pick_queue": Format(f"{STATE}/pick.json", _RECORD),
    "adapting_pick_queue": Format(f"{STATE}/pick.json", _RECORD),
    "resolutions": Format(f"{STATE}/resolutions.json", _RECORD),
    "stack_memory": Format(f"{STATE}/stacks.json", _RECORD),
    "stack_pull": Format(f"{STATE}/stack-pull.json", _RECORD),
    "stack_memory_with_dropped": Format(f"{STATE}/stacks.json", _RECORD),
    "stack_edit": Format(f"{STATE}/stack-pull.json", _RECORD),
    "passed_gate": Format(f"{STATE}/gates/*", _RECORD),
    "shipment": Format(f"{STATE}/ship/0.6.1/built.json", _RECORD),
    "shipment_with_wheels": Format(f"{STATE}/ship/0.6.1/built.json", _RECORD),
    "unfinished_bump": Format(".git/rlrelease-bump", "tools.release.versioning.writing:_FORMAT", _newer_msgpack),
    "build_record": Format("dist/.rlrelease.json", "tools.release.publishing.distributions:_FORMAT"),
    "triage_history": Format(f"{STATE}/triage.sqlite", "tools.release.triage.schema:FORMAT", _newer_database),
    "quarantine": Format("quarantine.toml", "tools.release.triage.quarantine.file:FORMAT"),
    "flaky_issue": Format("issue.txt", "tools.release.triage.quarantine.flaky_issues:FORMAT"),
    "comment": Format("comment.txt", "tools.release.github.comments:FORMAT"),
    "merges": Format("merges.json", "tools.release.shared_records:FORMAT"),
    "signatures": Format("signatures.json", "tools.release.shared_records:FORMAT"),
    "bench_settings": Format("pyproject.toml", "rlbench.settings:FORMAT"),
    "bench_result": Format("result.json", "rlbench.results:FORMAT"),
    "bench_result_with_causes": Format("result.json", "rlbench.results:FORMAT"),
    "bench_history": Format(".benchmarks/history.jsonl", "rlbench.history:FORMAT"),
    "buffer": Format("buffer.zip", "rlcore.data.replay_buffers._checkpoint:VERSION", _newer_zip),
    "buffer_state": Format("state.pt", "rlcore.data.replay_buffers._checkpoint:VERSION", _newer_state),
}
