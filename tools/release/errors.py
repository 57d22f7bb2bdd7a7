"""The errors that a user is expected to meet. Each is one message: the cause, then the next step."""

import re


class ReleaseError(Exception):
    """The command could not run: a bad argument, file, setting or service."""

    exit_code = 2


class Refusal(ReleaseError):
    """The command ran, and the answer is no."""

    exit_code = 1


def without_credentials(text: str) -> str:
    """`text` without the user name and password of any URL in it, so that a message can quote it."""
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)
