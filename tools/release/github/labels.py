"""The repository's labels. `pulls.add_labels` puts them on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .errors import NotFound
from .pulls import Label

if TYPE_CHECKING:
    from .client import GitHub


def existing(github: GitHub) -> list[str] | None:
    """None if the server does not say."""
    try:
        return [label.name for label in github.each("labels", Label)]
    except NotFound:
        return None
