"""A script can tell "could not run" from "slower", however rlbench failed."""

import pytest

from rlbench.project import Project

from .samples import rlbench


@pytest.mark.parametrize(
    ("args", "message"),
    [(["compare"], "Missing argument"), (["compare", "--nonsense"], "No such option"), (["nope"], "No such command")],
)
def test_a_usage_error_is_json_if_that_was_asked_for(tmp_path, args, message):
    assert message in rlbench(tmp_path, *args, "--json", code=2).json["error"]
    assert not rlbench(tmp_path, *args, code=2).out


def test_a_crash_is_exit_2_with_its_traceback(tmp_path, monkeypatch):
    monkeypatch.setattr(Project, "open", lambda _: 1 / 0)

    outcome = rlbench(tmp_path, "compare", "a", "b", "--json", code=2)

    assert "ZeroDivisionError" in outcome.json["error"]
    assert "Traceback" in outcome.err
