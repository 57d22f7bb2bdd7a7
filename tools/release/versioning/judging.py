"""Whether a version in the tree is ours to bump. Each answer is the mention and a reason to leave it, or ""."""

import re
from dataclasses import dataclass

from . import layout, lines, numbers, past
from .declarations import Declaration, Role
from .documents import Document
from .lines import Pin
from .names import Names
from .sites import Mention

SEPARATE = "has a version of its own"
_THIRD_PARTY = "another project's version"
_UNPROVEN = "no earlier bump changed it"
_COMPILED = re.compile(r"(?:#.*\n){0,5}#.*(?i:generated).*\b(pip-compile|uv|PDM|rye|hatch-pip-compile)\b")

Verdict = tuple[Mention, str]


def is_locked(document: Document) -> bool:
    """Whether a resolver wrote the file. pip-compile's output has any name, and says so at the top."""
    return layout.is_lock_file(document.path) or bool(_COMPILED.match(document.text))


@dataclass(frozen=True)
class Judge:
    version: str
    previous: str | None
    known: set[str]
    """Every version that the project is known to have had."""
    names: Names
    evidence: past.Evidence

    def declaration(self, declared: Declaration) -> Verdict:
        mention, path = declared.mention, declared.mention.document.path
        if layout.is_sphinx(path) and "release" not in mention.before:
            mention = lines.as_series(mention, self.version)
        if self.evidence.followed(mention) and self._was_ours(mention):
            return mention, ""
        if layout.is_aside(path) and not layout.is_sphinx(path):
            return mention, "in a test or an example"
        if mention.agrees_with(self.version):
            coincides = self.evidence.coincides(mention) and declared.role is Role.MODULE
            return mention, _UNPROVEN if coincides and not self.names.is_main(path) else ""
        if numbers.is_placeholder(mention.version):
            return mention, "a placeholder"
        return mention, "" if self._speaks_for_us(declared) or self._just_left_behind(mention) else SEPARATE

    def other(self, mention: Mention) -> Verdict:
        path = mention.document.path
        if is_locked(mention.document):
            return mention, "a lock file: run its tool after the bump"
        if layout.is_prose(path) or lines.is_commentary(mention):
            return mention, "prose"
        pin = lines.pin(mention)
        if pin and not re.search("version", pin.package):
            return self._pin(mention, pin)
        return mention, self._variable(mention)

    def _pin(self, mention: Mention, pin: Pin) -> Verdict:
        if not self.names.is_ours(pin.package):
            return mention, _THIRD_PARTY
        if pin.operator in ("<", ">", "!="):
            return mention, "a bound that excludes this version"
        path = mention.document.path
        in_full = past.is_version(mention.version, self.version)
        is_open = pin.operator == ">=" and lines.with_upper_bound(mention) == mention
        followed = self.evidence.followed(mention) and self._was_ours(mention)
        mention = lines.with_upper_bound(lines.as_series(mention, self.version))
        if followed:
            return mention, ""
        if not layout.is_manifest(path) or layout.is_test(path):
            return mention, _UNPROVEN
        if in_full or (not is_open and mention.agrees_with(self.version)):
            return mention, ""
        # An old lower bound may be meant. An old exact pin cannot be installed beside the package that it names.
        is_exact = pin.operator in ("==", "===", "=") and not layout.is_aside(path)
        return mention, "" if is_exact else _UNPROVEN

    def _variable(self, mention: Mention) -> str:
        path, name = mention.document.path, lines.variable(mention) or ""
        is_current = past.is_version(mention.version, self.version)
        about_a_version = bool({"version", "ver"} & set(lines.words(name)))
        # A URL, an image or a command names its project somewhere on the line.
        if self.names.points_at_dependency([name] if about_a_version else re.findall(r"[\w-]+", mention.before)):
            return _THIRD_PARTY
        if self.evidence.followed(mention) and self._was_ours(mention):
            return ""
        is_our_url = "://" in mention.before and any(map(self.names.owns, mention.before.split("/")))
        if is_our_url and is_current and layout.is_manifest(path) and not layout.is_aside(path):
            return ""
        if not about_a_version or layout.is_test(path) or lines.pin(mention):
            return _UNPROVEN
        in_script = layout.is_script(path) and (
            name.isupper() or path.endswith((".sh", ".bash", ".bat", ".cmd", ".ps1"))
        )
        if self.names.owns(name):
            is_whole = mention.version.count(".") >= min(self.version.count("."), 2)
            return "" if is_current or (in_script and is_whole and not layout.is_aside(path)) else _UNPROVEN
        if self.names.owner(name):
            return _THIRD_PARTY
        if layout.is_aside(path) or not (in_script or name == "__version__"):
            return _UNPROVEN
        if is_current:
            return _UNPROVEN if lines.words(name) == ["version"] and self.evidence.coincides(mention) else ""
        return "" if self._just_left_behind(mention) else _UNPROVEN

    def _speaks_for_us(self, declared: Declaration) -> bool:
        """Whether this can only be the top-level project's version, whatever it holds."""
        mention, path = declared.mention, declared.mention.document.path
        if layout.is_sphinx(path):
            return path.startswith(("doc", "sphinx"))
        if path == "setup.py" and re.match(r"\s+\w+ = ", mention.before):
            return self._was_ours(mention)
        # A top-level package.json or Cargo.toml beside a Python project is often only its tooling.
        return self.names.is_main(path) and declared.role is not Role.MANIFEST

    def _was_ours(self, mention: Mention) -> bool:
        return any(past.is_version(mention.version, version) for version in self.known)

    def _just_left_behind(self, mention: Mention) -> bool:
        """Whether the line was in step until the last bump, or until an edit that is not committed yet."""
        missed = mention.version == self.previous and self.evidence.held_version(mention, mention.version)
        return missed or self.evidence.held_version(mention, self.version)
