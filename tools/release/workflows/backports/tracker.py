"""The issue that lists a release branch's backports. Each has a comment of its own, so no two jobs edit one text."""

import re

from ...github import comments, issues, markdown
from ...github.errors import NotFound
from ...github.issues import Issue
from ..hub import Hub

LABEL = "release tracker"
_STATE = "\n- State: "


def record(hub: Hub, onto: str, number: int, state: str, request: str | None = None) -> None:
    """Both texts are Markdown. `request` says who asked. Without it, only an entry that is there is changed."""
    issue = _find(hub, onto) or (_create(hub, onto) if request else None)
    if issue is None:
        return
    key = f"backport {number} {onto}"[: comments.LONGEST_KEY]
    if request is not None:
        entry = f"**#{number}** onto {markdown.code(onto)}\n\n- {request}"
    elif not (entry := (comments.current(hub.github, issue.number, key) or "").rpartition(_STATE)[0]):
        return
    comments.keep(hub.github, issue.number, key, f"{entry}{_STATE}{state}")


def _find(hub: Hub, onto: str) -> Issue | None:
    """The oldest open one whose title has the branch's name, or else its version."""
    try:
        listed = issues.labelled(hub.github, LABEL, "open")
    except NotFound:
        return None
    patterns = [rf"(?<![\w/.-]){re.escape(onto)}(?![\w/-]|\.\w)"]
    if version := re.search(r"\d+(?:\.\d+)+", onto):
        patterns.append(rf"(?<!\d)(?<!\d\.){re.escape(version[0])}(?!\d)")
    named = (issue for pattern in patterns for issue in listed if re.search(pattern, issue.title))
    return next((issue for issue in named if issues.is_trusted(hub.github, issue)), None)


def _create(hub: Hub, onto: str) -> Issue:
    body = f"Each backport to {markdown.code(onto)} is listed below, with its state. Close this once it is released."
    made = issues.create(hub.github, f"Release tracker for {onto}"[: issues.LONGEST_TITLE], body, LABEL)
    # Two jobs may each have opened one.
    oldest = _find(hub, onto) or made
    if oldest.number != made.number:
        issues.close(hub.github, made.number)
    return oldest
