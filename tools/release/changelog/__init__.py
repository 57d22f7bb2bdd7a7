"""Changelogs: towncrier's fragments, "Unreleased" headings, and the release notes that either gives."""

from .editing import pending_fragments, release_edits, reopen_edits
from .learning import learn
from .learning.explaining import explains
from .notes import release_notes

__all__ = ["explains", "learn", "pending_fragments", "release_edits", "release_notes", "reopen_edits"]
