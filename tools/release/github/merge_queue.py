"""Handing a pull request to GitHub's own merge queue."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from ..errors import Refusal
from . import pacing
from .errors import GitHubError

if TYPE_CHECKING:
    from .client import GitHub

_POLLS = 6


class _Details(msgspec.Struct):
    message: str = ""
    uuid: str = ""


class _Result(msgspec.Struct):
    status: str
    details: _Details


def enqueue(github: GitHub, number: int, head: str) -> bool:
    """Ask for it, if its head is still `head`. False if GitHub has yet to answer. Asking twice does no harm."""
    path = f"pulls/{number}/merge-async"
    try:
        result = github.put(path, {"sha": head, "merge_action": "merge_queue"}, _Result)
    except GitHubError as error:
        if error.status == 409:  # An earlier request is still pending.
            return False
        if error.status in (400, 404, 422):
            raise Refusal(f"GitHub's merge queue did not take #{number}. {error}") from error
        raise
    for poll in range(1, _POLLS):
        if result.status != "pending":
            break
        pacing.back_off(poll)
        result = github.get(f"{path}/{result.details.uuid}", _Result)
    if result.status == "failed":
        raise Refusal(f"GitHub's merge queue did not take #{number}: {result.details.message}")
    return result.status != "pending"
