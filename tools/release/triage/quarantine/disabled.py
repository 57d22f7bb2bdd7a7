"""PyTorch's way to quarantine a test: an open issue with a title such as `DISABLED test_add (__main__.TestOps)`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ...github.issues import Issue
from ..reading.signatures import EXCEPTION

_TITLE = re.compile(r"DISABLED\s+(?P<name>\S+?(?:\[.*\])?)(?:\s+\((?:[\w.]*\.)?(?P<holder>\w+)\))?\s*")
_PLATFORMS = re.compile(r"^platforms?:(.*)", re.IGNORECASE | re.MULTILINE)
# A device-generic test gets a device after its class's name, and the device and a dtype after its own.
_DEVICES = "cpu|cuda|mps|xpu|xla|hpu|meta|lazy|privateuse1"
_VARIANT = re.compile(rf"(?:_(?:{_DEVICES}))?_(?:u?int\d+|b?float\d+\w*|complex\d+|bool)|\[.*\]|")
_SYNONYMS = {"mac": "macos", "win": "windows", "dynamo_wrapped": "dynamo", "ubuntu": "linux"}


@dataclass(frozen=True)
class Disabled:
    issue: int
    url: str
    author: str
    name: str
    holder: str
    platforms: tuple[str, ...]
    messages: tuple[str, ...]
    """The errors that the issue quotes."""
    trusted: bool

    @property
    def test(self) -> str:
        return f"{self.holder}::{self.name}" if self.holder else self.name

    def names(self, test: str) -> bool:
        if "::" in self.name:
            return test.startswith(self.name) and bool(re.fullmatch(r"\[.*\]|", test.removeprefix(self.name)))
        address, bracket, parameters = test.partition("[")
        *holders, name = address.split("::")
        name += bracket + parameters
        if not name.startswith(self.name) or not _VARIANT.fullmatch(name.removeprefix(self.name)):
            return False
        holder = "".join(holders[-1:]).rpartition(".")[2]
        return not self.holder or bool(re.fullmatch(rf"{self.holder}(?i:{_DEVICES})?", holder))

    def covers(self, job: str) -> bool:
        """A job is on the platforms that its name mentions."""
        words = {_SYNONYMS.get(word, word) for word in re.findall(r"[a-z]+", job.lower())}
        return not self.platforms or not words.isdisjoint(self.platforms)


def among(issues: Iterable[Issue]) -> list[Disabled]:
    found = []
    for issue in issues:
        if title := _TITLE.fullmatch(issue.title):
            body, author = issue.body or "", issue.user.login if issue.user else ""
            name, holder = title["name"], title["holder"] or ""
            platforms, messages = _platforms(body), _quoted_errors(body)
            found.append(
                Disabled(issue.number, issue.html_url, author, name, holder, platforms, messages, issue.by_insider)
            )
    return found


def _platforms(body: str) -> tuple[str, ...]:
    words = re.findall(r"\w+", " ".join(_PLATFORMS.findall(body)).lower())
    return tuple(dict.fromkeys(_SYNONYMS.get(word, word) for word in words))


def _quoted_errors(body: str) -> tuple[str, ...]:
    """Each exception's line, and the same with the lines that follow it in its block."""
    lines = [line.removeprefix("E ").strip() for line in body.splitlines()]
    messages = []
    for start, line in enumerate(lines):
        if EXCEPTION.match(line):
            following = lines[start : start + 50]
            end = next((at for at, each in enumerate(following) if each.startswith("```")), 1)
            messages += [line, "\n".join(filter(None, following[:end]))]
    return tuple(dict.fromkeys(messages))
