"""Build the dashboard of a made-up project, and serve it. Any other argument goes to `rlrelease site`."""

import argparse
import tempfile
from pathlib import Path

from ..release.cli.main import main as rlrelease
from . import project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="Write the pages here, and serve nothing.")
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        project.make(folder := Path(scratch, "demo"), project.Size())
        place = ["--out", str(options.out.absolute())] if options.out else ["--serve"]
        rlrelease(["-C", str(folder), "site", *place, *others], prog_name="rlrelease")


if __name__ == "__main__":
    main()
