"""Every task that a maintainer or CI runs. The lists are in pyproject.toml, and the logic is in tools/tasks."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from tools.tasks import (
    actionlint,
    automation,
    installing,
    lists,
    matrices,
    openapi,
    pages,
    peer,
    rehearsal,
    toolchains,
    torches,
)

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "tests"]


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests on this interpreter. Arguments after -- go to pytest, and replace -m "not slow"."""
    installing.workspace(session, "test")
    installing.fill_wheelhouse(session)
    options = (*installing.TWO_WORKERS, "--ignore=tests/peers", "--ignore=tests/openapi", "--ignore=tests/browser")
    session.run("pytest", *options, *(session.posargs or ["-m", "not slow"]), env={"OMP_NUM_THREADS": "1"})


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types, the import rules and the GitHub workflows."""
    installing.workspace(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")
    # It would also use a shellcheck or pyflakes that happens to be installed, and so differ between machines.
    session.run(actionlint.program(session), "-shellcheck=", "-pyflakes=", external=True)
    session.run("zizmor", "--offline", "--strict-collection", "--quiet", ".github")
    # With no settings of ours, as another repository would have it.
    written = automation.written_workflow(session)
    session.run(actionlint.program(session), "-shellcheck=", "-pyflakes=", written, external=True)
    session.run("zizmor", "--offline", "--strict-collection", "--quiet", "--no-config", written)


@nox.session
def api(session: nox.Session) -> None:
    """Compare the public API with the highest release, or with the revision after --."""
    session.install(*lists.group("api"), *lists.RELEASE_TOOL, *lists.RLBENCH)
    session.run("python", "-m", "tools.compatibility", *(session.posargs or [automation.baseline()]))


@nox.session
def build(session: nox.Session) -> None:
    """Build every package of HEAD into dist/. Arguments after -- go to `rlrelease build`."""
    session.install(*lists.RELEASE_TOOL)
    session.run("python", "-m", "tools.release", "build", *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into build/manual, and fail on a broken link. With `-- serve`, show it as you edit."""
    pages.install(session, "docs")
    pages.mkdocs(session, *(session.posargs or ["build"]))


@nox.session
def demo(session: nox.Session) -> None:
    """Serve the dashboard of a made-up project. With `-- --out DIR`, only write it."""
    session.install(*lists.RELEASE_TOOL)
    session.run("python", "-m", "tools.demo", *session.posargs)


@nox.session
def rehearse(session: nox.Session) -> None:
    """Ship the next patch release of a throwaway clone to a local index, and use it. See build/rehearsal/."""
    installing.workspace(session, "test", extras=False)
    rehearsal.rehearse(session)


@nox.session(name="tests-cpu", python=lists.CPU_PYTHONS)
@nox.parametrize("torch", lists.CPU_TORCHES)
def tests_cpu(session: nox.Session, torch: str) -> None:
    """Build rlcore's wheel, install it and test it, for each Python and torch."""
    matrices.test_wheel(session, torches.Torch(torch, "cpu"), *session.posargs)


@nox.session(name="tests-gpu")
@nox.parametrize(("torch", "cuda"), lists.GPU_CELLS)
def tests_gpu(session: nox.Session, torch: str, cuda: str) -> None:
    """Run the wheel's device tests on a GPU, for each torch and CUDA build. Takes --require-gpu and --device cpu."""
    matrices.test_on_gpu(session, torches.Torch(torch, cuda))


@nox.session(name="tests-stand-in")
def tests_stand_in(session: nox.Session) -> None:
    """Run the device tests on a stand-in for a GPU, which needs only a C++ compiler. It is not CUDA."""
    matrices.test_on_stand_in(session)


@nox.session(name="tests-browser")
def tests_browser(session: nox.Session) -> None:
    """Try the dashboard and the built manual in the system's Chromium. Arguments after -- go to pytest."""
    session.env["CHROMIUM"] = pages.chromium(session)
    pages.install(session, "test-browser")
    pages.mkdocs(session, "build")
    session.run("python", "-m", "pytest", "tests/browser", *session.posargs)


@nox.session(name="tests-newest-git", **toolchains.environment(lists.NEWEST_GIT))
def tests_newest_git(session: nox.Session) -> None:
    """Run the release tool's tests on the newest git. Arguments after -- go to pytest, and replace tests/release."""
    toolchains.run_tests(session, lists.NEWEST_GIT)


@nox.session(name="tests-newest-python", **toolchains.environment(lists.NEWEST_PYTHON))
def tests_newest_python(session: nox.Session) -> None:
    """As `tests-newest-git`, on the newest Python and your own git."""
    toolchains.run_tests(session, lists.NEWEST_PYTHON)


@nox.session(name="tests-lower-bounds", **toolchains.environment(lists.OLDEST_TOOLS))
def tests_lower_bounds(session: nox.Session) -> None:
    """As `tests-newest-git`, on the oldest git, Python and dependencies that the release tool allows."""
    toolchains.run_tests(session, lists.OLDEST_TOOLS, toolchains.lower_bounds(lists.RELEASE_TOOL))


@nox.session
def bench(session: nox.Session) -> None:
    """Gate your work's speed against its merge base with main. Arguments after -- go to `rlbench compare`."""
    installing.workspace(session, "test")
    automation.compare(session, "--merge-base", "--affected")


@nox.session(name="bench-nightly")
def bench_nightly(session: nox.Session) -> None:
    """As `bench`, with the compiled rows too and hours to decide in, against BENCH_BASE itself."""
    installing.workspace(session, "test")
    automation.compare(session, "--pytest-arg=-m=not floor", "--budget=18000", "--timeout=900")


@nox.session(name="bench-history")
def bench_history(session: nox.Session) -> None:
    """Time HEAD, and add that to the history that the dashboard plots. Arguments after -- go to `rlbench run`."""
    installing.workspace(session, "test")
    session.run("rlbench", "run", "HEAD", *session.posargs)


@nox.session(name="openapi")
def github_openapi(session: nox.Session) -> None:
    """Hold the fake GitHub, and all that we send to it and read from it, to GitHub's OpenAPI description."""
    session.install(*lists.group("test"), *lists.RELEASE_TOOL, "--editable=packages/rlbench")
    installing.fill_wheelhouse(session)
    session.env["GITHUB_OPENAPI"] = str(openapi.description(session))
    session.env["GITHUB_WEBHOOKS"] = str(openapi.webhooks(session))
    plugin = ("-p", "tests.openapi.plugin")
    session.run(
        "python", "-m", "pytest", "--numprocesses=2", *plugin, "tests/openapi", "tests/release", *session.posargs
    )


@nox.session
def peers(session: nox.Session) -> None:
    """Compare rlcore's results and speed with its peers'. Takes --only tests, runs or benchmarks."""
    # The peers' wheels load only beside the torch from their own index.
    installing.workspace(session, "peers", torch=torches.Torch(lists.PEERS_TORCH, "default"))
    peer.compare(session)


@nox.session
def learning(session: nox.Session) -> None:
    """Check that every recipe learns, on 2 of 3 seeds. Name algorithms after -- to check only those."""
    installing.workspace(session, "test-base", extras=False)
    session.run("python", "-m", "tools.benchmarks.learning", *session.posargs)


@nox.session
def ship(session: nox.Session) -> None:
    """Run `rlrelease ship` with all that its gates need. Arguments after -- go to it, and PICKS lists its picks."""
    installing.workspace(session, "test")
    automation.ship(session)


@nox.session(name="comment-triage")
def comment_triage(session: nox.Session) -> None:
    """Keep triage's verdicts in a comment on the pull request that a workflow run tested. Takes RUN_ID."""
    session.install(*lists.RELEASE_TOOL)
    automation.comment_triage(session)


@nox.session(name="triage-history")
def triage_history(session: nox.Session) -> None:
    """Read the trunk's newest runs into triage's history. Arguments after -- go to `triage fetch`."""
    session.install(*lists.RELEASE_TOOL)
    session.run("python", "-m", "tools.release", "triage", "fetch", "--test-times", *session.posargs)


@nox.session(name="comment-bench")
def comment_bench(session: nox.Session) -> None:
    """Keep a benchmark run's result in a comment on the pull request that it tested. Takes RUN_ID RESULT.json."""
    session.install(*lists.RELEASE_TOOL, "--editable=packages/rlbench")
    automation.comment_benchmarks(session)


@nox.session(name="pages")
def github_pages(session: nox.Session) -> None:
    """Gather the manual, the dashboard and the previews in build/pages. Arguments after -- go to `rlrelease pages`."""
    pages.install(session, "docs")
    pages.gather(session)


@nox.session
def bot(session: nox.Session) -> None:
    """Handle the event that started a job of GitHub Actions."""
    session.install(*lists.RELEASE_TOOL)
    automation.bot(session)


@nox.session
def viable(session: nox.Session) -> None:
    """Advance viable/strict to the newest commit that passed CI. Arguments after -- go to `triage viable`."""
    session.install(*lists.RELEASE_TOOL)
    automation.advance_viable(session)


@nox.session(python=False)
def baseline(session: nox.Session) -> None:
    """Print the revision that the nightly jobs compare with."""
    print(automation.baseline())
