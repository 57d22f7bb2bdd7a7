"""A test that fails because a child process did. An exit status names no cause, but the child's last words may."""

import re
from collections.abc import Iterable

from .findings import Symptom
from .signatures import whole_message

LAST_LINES = 5
_EXIT_STATUS = re.compile(
    r"(?:subprocess\.)?CalledProcessError: Command .* (?:exit status -?\d+|died with .*)\.", re.DOTALL
)
_STDERR = "\nstderr: "


def is_bare_exit(message: str) -> bool:
    return _STDERR not in message and bool(_EXIT_STATUS.fullmatch(message))


def is_worth_keeping(line: str) -> bool:
    """Indented lines are a stack, whose paths and numbers change."""
    return bool(line[:1].strip())


def with_stderr(symptom: Symptom, lines: Iterable[str]) -> Symptom:
    """`lines` are what the test's runner captured."""
    if not is_bare_exit(symptom.message):
        return symptom
    said = whole_message([line for line in lines if is_worth_keeping(line)][-LAST_LINES:])
    return symptom._replace(message=symptom.message + _STDERR + said) if said else symptom
