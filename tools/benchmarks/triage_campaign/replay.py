"""Run as a script from the top of any checkout of rlrelease: its `triage report` on each change of a recording.

It uses only the command line, in one process, and prints the reports as JSON.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from click.testing import CliRunner


def main(scratch: Path) -> None:
    sys.path[0] = str(Path.cwd())
    from tools.release.cli.main import main as rlrelease

    def triage(db: Path, *arguments: str, trunk: str = "trunk-0") -> str:
        command = ["-C", str(scratch / "repo"), "--trunk", trunk, "triage", *arguments, "--db", str(db), "--json"]
        done = CliRunner().invoke(rlrelease, command, catch_exceptions=False)
        assert done.exit_code in (0, 1), done.output
        return done.stdout

    def ingest(db: Path, job: dict[str, Any]) -> None:
        failures = json.loads(Path(job["files"][0]).with_name("truth.json").read_bytes())
        conclusion = "failure" if any(failures.values()) else "success"
        flags = ["--commit", job["commit"], "--attempt", str(job["attempt"]), "--conclusion", conclusion]
        triage(db, "ingest", *job["files"], "--job", "test", *flags)

    recording, reports = json.loads((scratch / "recording.json").read_bytes()), []
    with tempfile.TemporaryDirectory() as folder:
        earlier, db = Path(folder, "earlier.sqlite"), Path(folder, "history.sqlite")
        for job in recording["earlier"]:
            ingest(earlier, job)
        for trunk in recording["trunks"]:
            shutil.copyfile(earlier, db)
            for job in trunk["jobs"]:
                ingest(db, job)
            for change in trunk["changes"]:
                ingest(db, change["job"])
                reports.append(
                    json.loads(triage(db, "report", "--head", change["job"]["commit"], trunk=trunk["branch"]))
                )
    print(json.dumps(reports))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
