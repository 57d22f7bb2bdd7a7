"""Real git repositories for tests, and the release tool run against them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from tools.release.cli.main import main

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def release(*args, code=0, input=None):
    """Run the release tool in this process, and check its exit status unless `code` is None."""
    result = CliRunner().invoke(main, [str(arg) for arg in args], input=input, catch_exceptions=False)
    assert code in (None, result.exit_code), f"exit {result.exit_code}\n{result.output}"
    return Outcome(result.exit_code, result.stdout, result.stderr)


@dataclass
class Repository:
    path: Path

    @classmethod
    def create(cls, path, *flags):
        subprocess.run(["git", "init", "-q", *flags, path], check=True)
        return cls(path)

    def clone(self, path, *flags):
        subprocess.run(["git", "clone", "-q", *flags, self.path.as_uri(), path], check=True)
        return Repository(path)

    def git(self, *args, input=None, env=None):
        environment = {**os.environ, **(env or {})}
        done = subprocess.run(["git", "-C", self.path, *args], input=input, capture_output=True, env=environment)
        assert done.returncode == 0, f"git {args}: {done.stdout!r} {done.stderr!r}"
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        """Write text or bytes to each path; None deletes it."""
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message, files=None, *flags):
        """Write `files`, commit everything, and return the hash."""
        self.write(files or {})
        self.git("add", "-A")
        message = message.encode() if isinstance(message, str) else message
        self.git("commit", "-q", "--allow-empty", "-F", "-", *flags, input=message)
        return self.sha("HEAD")

    def sha(self, revision):
        return self.git("rev-parse", "--verify", revision)

    def subjects(self, revisions):
        """The subjects in a range, oldest first. The sides of a merge come in an order that no clock decides."""
        return self.git("log", "--topo-order", "--reverse", "--format=%s", revisions).splitlines()

    def state(self):
        """Every ref and every local change, to show that a command left them alone."""
        return self.git("for-each-ref"), self.git("status", "--porcelain", "--branch"), self.git("diff")

    def release(self, *args, **options):
        return release("-C", self.path, *args, **options)

    def spawn(self, *args, **options):
        """Start the release tool as a process of its own, for tests that kill it."""
        command = [sys.executable, "-m", "tools.release", "-C", self.path, *args]
        return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
