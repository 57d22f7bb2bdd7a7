"""An extra that a Python cannot install is left out, and named."""

from unittest.mock import Mock

import pytest

from tools.tasks import extras, lists


def session_on(python):
    return Mock(**{"run_install.return_value": f"{python}\n"})


@pytest.mark.parametrize("python", ["3.11.7", "3.12.11"])
def test_where_every_extra_installs_none_is_left_out(python):
    session = session_on(python)
    assert (
        extras.requirement_suffix(session, lists.ROOT / "packages/rlcore")
        == "[atari,dm_control,envpool,ray,tensorboard,video,wandb]"
    )
    session.warn.assert_not_called()


@pytest.mark.parametrize("python", ["3.13.0rc1", "3.13.0", "3.14.2"])
def test_dm_control_is_left_out_past_python_3_12(python):
    session = session_on(python)
    assert (
        extras.requirement_suffix(session, lists.ROOT / "packages/rlcore")
        == "[atari,envpool,ray,tensorboard,video,wandb]"
    )
    [warning] = session.warn.call_args.args
    assert f"extra dm_control on Python {python}: it needs labmaze" in warning


def test_a_package_without_extras_has_no_brackets():
    assert extras.requirement_suffix(session_on("3.13.0"), lists.ROOT / "packages/rlbench") == ""
