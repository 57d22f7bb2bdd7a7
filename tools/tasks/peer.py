"""Comparing rlcore with its peers: first their results, then whole training runs, then each part's speed."""

import argparse

import nox


def compare(session: nox.Session) -> None:
    parser = argparse.ArgumentParser(prog="nox -s peers --", allow_abbrev=False, add_help=False)
    parser.add_argument("--only", choices=("tests", "benchmarks", "runs"))
    options, rest = parser.parse_known_args(session.posargs)
    if rest and not options.only:
        session.error(f"Say whose arguments these are, with --only tests, benchmarks or runs: {' '.join(rest)}")
    if options.only in (None, "tests"):
        session.run("pytest", "tests/peers", *rest)
    if options.only in (None, "runs"):
        for arguments in [rest] if rest else [["speed"], ["target"]]:
            session.run("python", "-m", "tools.benchmarks.runs", *arguments)
    if options.only in (None, "benchmarks"):
        session.run("python", "-m", "tools.benchmarks.peers", *rest)
