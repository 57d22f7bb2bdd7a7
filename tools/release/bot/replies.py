"""The one comment that answers a command, and what the job then prints."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..github import comments, markdown
from ..workflows.hub import Hub

Outcome = Literal["done", "waiting", "refused", "ignored", "planned"]

_UNFINISHED = "<!-- unfinished -->"


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    text: str
    """Markdown."""
    pr: int | None = None


def key_of(comment: int) -> str:
    return f"command {comment}"


def is_answered(hub: Hub, number: int, key: str) -> bool:
    """Whether the work behind this key is over, or is in the merge queue's hands."""
    text = comments.current(hub.github, number, key)
    return text is not None and not text.startswith(_UNFINISHED)


def post(hub: Hub, number: int, key: str, text: str) -> None:
    comments.keep(hub.github, number, key, text)


def post_unfinished(hub: Hub, number: int, key: str, text: str) -> None:
    """The same event may try again. This never replaces an answer, which another job may have given meanwhile."""
    if not is_answered(hub, number, key):
        post(hub, number, key, f"{_UNFINISHED}\n{text}")


def with_reasons(headline: str, reasons: Iterable[str]) -> str:
    """`headline` is Markdown, and each of `reasons` is plain text."""
    items = "".join(f"\n- {markdown.prose(reason[:2000])}" for reason in reasons if reason.strip())
    return f"{headline}\n{items}".rstrip()
