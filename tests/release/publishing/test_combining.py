"""Wheels from elsewhere, and folders with several versions."""

import json

import pytest

from tests.support.projects import package, wheel
from tools.release.publishing import combining, distributions
from tools.release.publishing.distributions import Distribution


@pytest.mark.parametrize(
    ("ours", "theirs", "pypi_rules", "gives_way"),
    [
        ("cp311-cp311-linux_x86_64", "cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64", False, True),
        ("cp311-cp311-linux_x86_64", "cp312-cp312-win_amd64", True, True),
        ("cp311-cp311-linux_x86_64", "cp312-cp312-win_amd64", False, False),
        ("cp311-cp311-linux_x86_64", "cp311-cp311-musllinux_1_2_x86_64", False, False),
        ("cp311-cp311-macosx_14_0_arm64", "cp311-cp311-macosx_11_0_arm64", True, True),
        ("cp311-cp311-macosx_14_0_arm64", "cp311-cp311-macosx_11_0_x86_64", True, False),
        ("py3-none-any", "cp311-cp311-manylinux2014_x86_64", True, False),
        ("py3-none-any", "py2.py3-none-any", True, True),
    ],
)
def test_which_wheel_of_ours_gives_way(dist, ours, theirs, pypi_rules, gives_way):
    mine, rival = Distribution.at(wheel(dist, tag=ours)), Distribution.at(wheel(dist, tag=theirs))
    stranger = Distribution.at(wheel(dist, "other", tag=theirs))

    assert combining.substitute(mine, [stranger, rival], pypi_rules=pypi_rules) == (rival if gives_way else None)


def test_a_build_of_two_versions_is_chosen_whole_even_after_a_repair(dist):
    earlier = wheel(dist, "app", "2.0")
    app, core = wheel(dist, "app", "2.1"), wheel(dist, "core", "2.0", tag="py3-none-linux_x86_64")
    distributions.write_record(dist, "0" * 40, [Distribution.at(app), Distribution.at(core)])
    assert [file.path for file in distributions.select(dist).files] == [app, core]

    core.unlink()
    repaired = wheel(dist, "core", "2.0", tag="py3-none-manylinux2014_x86_64")
    selection = distributions.select(dist)
    assert ([file.path for file in selection.files], selection.left_out) == ([app, repaired], (earlier.name,))


@pytest.mark.slow
@pytest.mark.usefixtures("wheelhouse")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ('"echo no docker; false; true"', "no docker"),
        ('"true"', "made no wheel"),
        (json.dumps('cp "$RLRELEASE_WHEEL" "$RLRELEASE_OUT/demo-0.5-py3-none-any.whl"'), "not of demo 0.6.0"),
        ('" "', "wheel-command is empty"),
        ('{ dem = "true" }', "names dem, which is not one of the packages"),
    ],
)
def test_a_wheel_command_that_goes_wrong_writes_nothing(repo, dist, command, message):
    repo.commit("Start", {**package(), "rlrelease.toml": f"[build]\nwheel-command = {command}\n"})

    assert message in repo.release("build", "--out", dist, code=2).err
    assert not dist.exists()


@pytest.mark.slow
@pytest.mark.usefixtures("wheelhouse")
def test_a_wheel_command_can_be_for_one_package(repo, dist):
    command = 'test -d src/core; cp "$RLRELEASE_WHEEL" "$RLRELEASE_OUT/core-0.6.0-py3-none-win32.whl"'
    files = {**package("app", folder="app"), **package("core", folder="core")}
    repo.commit("Start", {**files, "rlrelease.toml": f"[build.wheel-command]\nCore = {json.dumps(command)}\n"})

    repo.release("build", "--out", dist)

    wheels = ["app-0.6.0-py3-none-any.whl", "core-0.6.0-py3-none-any.whl", "core-0.6.0-py3-none-win32.whl"]
    assert sorted(path.name for path in dist.glob("*.whl")) == wheels
