"""Sample projects, and rlbench run on them. Planted changes are gross, so no test depends on a quiet machine."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from click.testing import CliRunner

from rlbench.cli.main import main
from tests.support.repos import Outcome

SETTINGS = '[tool.rlbench]\nsource = ["src"]\nmin-change = 100\nmax-time = 0.02\n'
ONE_BENCHMARK = "import lib\n\ndef test_work(benchmark):\n    benchmark(lib.work)\n"
QUICK = "def work():\n    return sum(range(300))\n"
SLOW = "def work():\n    return sum(range(30_000))\n"
# Other plugins would take most of a worker's start.
FEW_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_benchmark.plugin"}
ENVIRONMENT = {
    **FEW_PLUGINS,
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_NAME": "Maintainer" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "maintainer@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}
# A test that is not about verdicts needs one pair only.
ONE_PAIR = "rlbench.rule.decide", lambda *_: "same"


def project(library=QUICK, suite=ONE_BENCHMARK, settings=""):
    return {
        "pyproject.toml": SETTINGS + settings,
        "src/lib.py": dedent(library),
        "benchmarks/test_lib.py": dedent(suite),
    }


def rlbench(folder, *args, code=0):
    result = CliRunner().invoke(main, ["-C", str(folder), *map(str, args)], catch_exceptions=False)
    assert result.exit_code == code, f"exit {result.exit_code}\n{result.output}"
    return Outcome(result.exit_code, result.stdout, result.stderr)


def compare(repo, *args, code=0):
    """The last commit against the one before. Returns the rows by name."""
    result = rlbench(repo.path, "compare", "HEAD~", "HEAD", "--json", *args, code=code).json
    assert result["passed"] == (code == 0)
    return {row["name"]: row for row in result["benchmarks"]}


def verdicts(rows):
    return {name: row["verdict"] for name, row in rows.items()}


def spawn(folder, *args, **options):
    command = [sys.executable, "-m", "rlbench", "-C", folder, *args]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def is_alive(pid):
    return Path("/proc", str(pid)).exists()
