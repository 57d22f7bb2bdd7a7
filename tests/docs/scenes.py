"""For each page with shell commands, the repository in which a reader would type them.

A scene sets the stage, and returns any cues, in the order of the page's lines.
"""

import os
import shlex
from datetime import date
from pathlib import Path

from tests.rlbench import samples
from tests.support.github.routes.actions import CI
from tests.support.projects import package, wheel
from tests.support.repos import Repository

from .stage import Cue

SCENES = {}


def scene(*pages):
    def register(function):
        SCENES.update(dict.fromkeys(pages, function))
        return function

    return register


def _release_and_fix(repo):
    """The commits of pytorch/rl that the manual quotes, in miniature."""
    repo.commit("[Versioning] v0.6.0", {"version.txt": "0.6.0\n", "torchrl/_extension.py": "warning = 0\n"})
    repo.git("tag", "v0.6.0")
    primer = "[BugFix] Allow expanding TensorDictPrimer transforms shape with parent batch size (#2521)"
    for subject, files in {
        "[BugFix] Fix pendulum device (#2516)": {"pendulum.py": "device = None\n"},
        primer: {"primer.py": "expand = True\n"},
        "[Refactor] Use default device (#2533)": {"device.py": "default = True\n"},
        "[BugFix] Remove erroneous python 3.8 compatibility classifier (#2540)": {"classifiers": "3.9\n"},
        "[Quality] Better warning when c++ binaries failed to be imported (#2541)": _extension(1),
        "[BugFix] Fix version parsing in extensions (#2542)": _extension(2),
        f'Revert "{primer}" (#2544)': {"primer.py": None},
    }.items():
        repo.commit(subject, files)


def _extension(value):
    return {"torchrl/_extension.py": f"warning = {value}\n"}


def _open_pull(stage, number):
    """Leaves the checkout on the pull request's branch."""
    stage.repo.git("switch", "-qc", "topic")
    stage.repo.commit("A change")
    hosted = stage.github.host(stage.repo, by_path=True)
    hosted.first_number = number
    hosted.open_pull("topic")


def _hurry_rlbench(stage):
    stage.terminal.variables |= samples.FEW_PLUGINS
    stage.terminal.define("rlbench", f"python -P {shlex.quote(str(Path(__file__).with_name('hurried_rlbench.py')))}")


@scene("README.md")
def readme(stage):
    fixes_since_a_release(stage)
    return [
        Cue("candidates", before=lambda: stage.repo.release("cut", "0.6.1")),
        Cue("ship(?!.*--rehearse)", answer="y"),
    ]


@scene("docs/reference/ship.md", "docs/reference/notes.md", "docs/reference/dashboard.md")
def fixes_since_a_release(stage):
    _release_and_fix(stage.repo)
    stage.github.host(stage.repo, by_path=True)


@scene("docs/reference/picking.md")
def several_series(stage):
    fixes_since_a_release(stage)
    for branch in ("0.5.x", "0.6.x", "release/0.6.1"):
        stage.repo.git("branch", branch, "v0.6.0")


@scene("docs/how-to/make-a-release.md")
def releasing(stage):
    fixes_since_a_release(stage)
    return [Cue("ship(?!.*--rehearse)", answer="y")]


@scene("docs/tutorials/first-release.md")
def first_release(stage):
    a_project_with_habits(stage)
    return [Cue(r"ship 1\.3\.2$", answer="y")]


@scene("docs/reference/release-branches.md")
def release_branches(stage):
    a_project_with_habits(stage)
    stage.repo.write({"rlrelease.toml": 'tag = "demo-{version}"\n'})
    return [Cue("ship 1.3.2 --dry-run", code=1)]


@scene("docs/reference/init.md")
def a_project_with_habits(stage):
    """It has released 1.3.0 from the trunk and 1.3.1 from the branch 1.3.x, where a fix now waits."""
    repo = stage.repo
    older = "## 1.2.0 (2025-01-10)\n\n- The first release.\n"
    repo.commit("Start", {**package(version="1.2.0"), "CHANGES.md": f"# Changes\n\n{older}"})
    repo.git("tag", "demo-1.2.0")
    for version, entry in (("1.3.0", "Add a sampler."), ("1.3.1", "Fix the seed.")):
        repo.commit(entry, {"CHANGES.md": f"# Changes\n\n## Unreleased\n\n- {entry}\n\n{older}"})
        older = f"## {version} ({date.today()})\n\n- {entry}\n\n{older}"
        repo.commit(f"Release {version}", {**package(version=version), "CHANGES.md": f"# Changes\n\n{older}"})
        repo.git("tag", f"demo-{version}")
        repo.git("switch", "-qC", "1.3.x")
    repo.git("switch", "-q", "main")
    repo.commit("Add a buffer", {"src/demo/buffer.py": ""})
    repo.git("merge", "-q", "1.3.x", "-m", "Merge branch '1.3.x'")
    repo.git("switch", "-q", "1.3.x")
    repo.commit("Close the files (#21)", {"CHANGES.md": f"# Changes\n\n## Unreleased\n\n- Close the files.\n\n{older}"})
    repo.git("switch", "-q", "main")
    stage.github.host(repo, by_path=True)


@scene("docs/tutorials/patch-release.md")
def picking(stage):
    def resolve():
        worktree = Repository(Path(stage.terminal.variables["PWD"]))
        worktree.write(_extension(2))
        worktree.git("add", ".")

    _release_and_fix(stage.repo)
    del stage.terminal.variables["GITHUB_REPOSITORY"]
    return [Cue("pick 2542", code=1), Cue("--resolve", code=1), Cue("--continue", before=resolve)]


@scene("docs/reference/versions.md")
def a_package_and_its_core(stage):
    stage.repo.commit("Start", package() | package("demo-core", "2.46.3", folder="core"))


@scene("docs/reference/publishing.md")
def one_package(stage):
    stage.repo.commit("Start", package())
    local = os.environ["TWINE_REPOSITORY_URL"]
    (Path.home() / ".pypirc").write_text(f"[distutils]\nindex-servers = testpypi\n[testpypi]\nrepository = {local}\n")


@scene("docs/how-to/publish-compiled-wheels.md")
def a_wheel_from_elsewhere(stage):
    one_package(stage)
    stage.repo.git("tag", "v0.6.0")
    stage.repo.commit("A fix", {"fix.txt": "fixed\n"})
    wheel(stage.repo.path / "wheelhouse", version="0.6.1", tag="py3-none-win_amd64")
    return [Cue("--wheels", answer="y")]


@scene("docs/reference/github.md")
def comments(stage):
    stage.repo.commit("Start", {"bench.md": "Nothing got slower.\n"})
    _open_pull(stage, 12)


def _two_local_commits(stage):
    stage.repo.commit("Start")
    hosted = stage.github.host(stage.repo, by_path=True)
    hosted.first_number = 11
    stage.repo.commit("Add a sampler", {"sampler.py": ""})
    stage.repo.commit("Use the new sampler", {"buffer.py": ""})
    return hosted


@scene("docs/reference/stacks.md")
def an_unsubmitted_stack(stage):
    hosted = _two_local_commits(stage)

    def submit():
        stage.repo.release("stack", "submit")
        CI(stage.github, hosted).status(hosted.pulls[11].head_sha, "tests", "success")

    return [Cue("land", before=submit)]


@scene("docs/how-to/stack-pull-requests.md")
def stacks(stage):
    hosted = _two_local_commits(stage)
    amend = "exec echo size = 1 >> buffer.py && git commit -qa --amend --no-edit"
    stage.terminal.variables["GIT_SEQUENCE_EDITOR"] = f"echo '{amend}' >>"

    def pass_the_checks():
        for pull in hosted.pulls.values():
            CI(stage.github, hosted).status(pull.head_sha, "tests", "success")

    def start_another():
        stage.repo.commit("Add a priority", {"sampler.py": "priority = 1\n"})
        stage.repo.commit("Use the priority", {"buffer.py": "size = 2\n"})

    def correct(priority):
        return lambda: stage.repo.write({"sampler.py": f"priority = {priority}\n"})

    return [
        Cue("land", before=pass_the_checks),
        Cue("submit", before=start_another),
        Cue("git add", before=correct(2)),
        Cue("git commit", before=correct(3)),
    ]


@scene("docs/reference/triage-inputs.md")
def a_log(stage):
    failure = "=== short test summary info ===\nFAILED test/test_env.py::test_reset - KeyError: 'done'\n"
    stage.repo.write({"job.log": "Setting up\n" * 210 + failure + "=== 1 failed, 7 passed in 1.20s ===\n"})


@scene("docs/reference/rlbench.md")
def benchmarks(stage):
    stage.repo.commit("Start", samples.project(suite=samples.ONE_BENCHMARK.replace("test_work", "test_parse")))
    stage.repo.git("tag", "v1.0")
    _open_pull(stage, 2533)
    _hurry_rlbench(stage)


@scene("packages/rlbench/README.md", "docs/how-to/catch-slowdowns.md")
def a_slowdown(stage):
    benchmarks(stage)

    def slow_down():
        stage.repo.git("tag", "-f", "v1.0")
        stage.repo.commit("Check the input", {"src/lib.py": samples.SLOW})

    return [Cue("bisect", before=slow_down)]


@scene("docs/how-to/adopt-the-tools.md")
def another_repository(stage):
    stage.repo.commit("Start", {"version.txt": "1.0.0\n", **samples.project()})
    stage.repo.git("tag", "v1.0.0")
    stage.repo.commit("Fix a typo (#12)", {"README": "A demo.\n"})
    _hurry_rlbench(stage)
