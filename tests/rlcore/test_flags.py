"""The flags of `python -m rlcore` are public. The API gate runs without torch, so this list holds them instead."""

import click

from rlcore.recipes._run.cli import main

# Each way to write a parameter, with its default. Add lines freely: to change or remove one breaks users' scripts.
RELEASED = {
    "": {"-h": False, "--help": False, "--version": False},
    "train": {
        "argument 1": "required",
        "argument 2": "required",
        "--seed VALUE": None,
        "--steps VALUE": None,
        "--set VALUE, repeated": None,
        "--target VALUE": None,
        "--data VALUE": None,
        "--out VALUE": None,
        "--resume": False,
        "--device VALUE": "cpu",
        "--threads VALUE": 1,
        "--tensorboard": None,
        "--no-tensorboard": None,
        "--quiet": False,
        "-q": False,
        "--dry-run": False,
        "--json": False,
        "-h": False,
        "--help": False,
    },
}


def ways(command):
    found, position = {}, 0
    for parameter in command["params"]:
        if parameter["param_type_name"] == "argument":
            position += 1
            spellings = [f"argument {position}"]
        else:
            value = ("" if parameter["is_flag"] else " VALUE") + (", repeated" if parameter["multiple"] else "")
            spellings = [flag + value for flag in (*parameter["opts"], *parameter["secondary_opts"])]
        found |= dict.fromkeys(spellings, "required" if parameter["required"] else parameter["default"])
    return found


def test_the_flags_are_the_released_ones():
    program = click.Context(main, **main.context_settings).to_info_dict()["command"]
    assert {name: ways(command) for name, command in {"": program, **program["commands"]}.items()} == RELEASED
