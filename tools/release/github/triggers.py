"""What a workflow's file says about the branches that it runs for."""

import re
from collections.abc import Mapping
from typing import Any

from ..text import decode

_PULL_EVENTS = ("pull_request", "pull_request_target")
_PATTERN_PART = re.compile(r"(?P<folders>\*\*/)|(?P<stars>\*\*?)|(?P<one>\[[A-Za-z0-9-]+\]|\\.|.)(?P<repeat>[?+]?)")


def excluding_filter(workflow: bytes, *, target: str, base: str, head: str) -> str | None:
    """The filter that makes a workflow test pull requests into `target`, but not the one from `head` into `base`.

    It is returned as the path of its key, such as `on.pull_request.branches`.
    """
    events = events_of(document_of(workflow))
    pull_events = [name for name in _PULL_EVENTS if name in events]
    if any(admits(events[name], base) for name in pull_events):
        return None
    if "push" in events and admits(events["push"], head):
        return None
    for name in pull_events:
        if admits(events[name], target):
            key = "branches" if "branches" in events[name] else "branches-ignore"
            return f"on.{name}.{key}"
    return None


def document_of(workflow: bytes) -> Mapping[str, Any]:
    """Empty if it is not valid YAML."""
    import yaml

    try:
        # The base loader leaves all as text. Others take the key `on` for true, and the branch `1.10` for 1.1.
        return mapping(yaml.load(decode(workflow), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return {}


def events_of(document: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Each event, with its filters."""
    listed = document.get("on") or []
    if isinstance(listed, dict):
        return {name: mapping(filters) for name, filters in listed.items()}
    return {str(name): {} for name in (listed if isinstance(listed, list) else [listed])}


def mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def admits(filters: Mapping[str, Any], branch: str) -> bool:
    if "branches" in filters:
        return selects(filters["branches"], branch)
    if "branches-ignore" in filters:
        return not selects(filters["branches-ignore"], branch)
    return not filters.keys() & {"tags", "tags-ignore"}


def selects(patterns: object, branch: str) -> bool:
    """The last pattern that matches decides, and one that starts with `!` says no."""
    listed = patterns if isinstance(patterns, list) else [patterns]
    for pattern in reversed(listed):
        if isinstance(pattern, str) and _matches(pattern.removeprefix("!"), branch):
            return not pattern.startswith("!")
    return False


def _matches(pattern: str, branch: str) -> bool:
    try:
        return re.fullmatch(_PATTERN_PART.sub(_as_regex, pattern), branch) is not None
    except re.error:
        return False


def _as_regex(part: re.Match[str]) -> str:
    """Unlike in a shell, `?` and `+` repeat what comes before them."""
    if part["folders"]:
        return "(?:.*/)?"
    if part["stars"]:
        return ".*" if part["stars"] == "**" else "[^/]*"
    if part["one"].endswith("]") and part["one"].startswith("["):
        return part[0]
    return re.escape(part["one"][-1]) + part["repeat"]
