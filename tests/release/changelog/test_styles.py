"""For each way of keeping a changelog: learn from three releases, then make the fourth as its maintainers would."""

from dataclasses import dataclass

import pytest
from packaging.version import Version

from tools.release import changelog
from tools.release.history.past_releases import past_releases
from tools.release.templates import Values, write_date

from .histories import DAYS, commit_release, edits, learned, project_with

COMPARE = "https://example.org/demo/compare"


@dataclass
class Style:
    """In the texts, `{v}` is the version, `{p}` the one before, `{d}` the date and `{e}` the entry."""

    path: str
    open: str
    closed: str
    date: str = "%Y-%m-%d"
    top: str = ""
    empty: str | None = None
    """The open section before its first entry, if not `open` without that."""
    opened_by: str = "contributor"
    """Or `release`, `minor` (the release of an X.Y.0) or `next commit`."""
    link: str = ""
    open_link: str = ""

    def text(self, released, upcoming=None, *, has_entry=True):
        versions = ["0.9.0", *released]
        sections = [self.fill(self.closed, *pair) for pair in zip(released, versions, strict=False)]
        links = [self.fill(self.link, *pair) for pair in zip(released, versions, strict=False)]
        if upcoming is not None:
            empty = self.empty or self.open.replace("{e}\n\n", "")
            sections.append(self.fill(self.open if has_entry else empty, upcoming, versions[-1]))
            links.append(self.fill(self.open_link, upcoming, versions[-1]))
        return self.top + "".join(reversed(sections)) + "".join(reversed(links))

    def fill(self, text, version, previous):
        date = write_date(DAYS[version], self.date) if version in DAYS else ""
        entry = f"- Fix the unreleased lock, number {version.replace('.', '')}."
        filled = text.format(v=version, p=previous, d=date, e=entry, dashed=version.replace(".", "-"))
        lines = filled.split("\n")
        for index, line in enumerate(lines):
            if line in ("===", "~~~", "***", "^^^"):
                lines[index] = line[0] * len(lines[index - 1] if index and lines[index - 1] else lines[index + 1])
        return "\n".join(lines)

    def at_release(self, released):
        version = Version(released[-1])
        opens = self.opened_by == "release" or (self.opened_by == "minor" and version.micro == 0)
        return self.text(released, following(released[-1]) if opens else None, has_entry=False)


def following(version):
    major, minor, patch = Version(version).release
    return f"{major}.{minor}.{patch + 1}"


STYLES = {
    "status below the title": Style(
        "CHANGES.rst",
        "Version {v}\n===\n\nUnreleased\n\n{e}\n\n",
        "Version {v}\n===\n\nReleased {d}\n\n{e}\n\n",
        opened_by="next commit",
    ),
    "stays after a minor release": Style(
        "CHANGELOG.md",
        "## Unreleased\n\n{e}\n\n",
        "## Version {v} ({d})\n\n{e}\n\n",
        top="# Log\n\n",
        opened_by="minor",
    ),
    "keep a changelog": Style(
        "CHANGELOG.md",
        "## [Unreleased]\n\n### Fixed\n\n{e}\n\n",
        "## [{v}] - {d}\n\n### Fixed\n\n{e}\n\n",
        top="# Changelog\n\nUnreleased changes come first.\n\n```\n## Unreleased\n```\n\n",
        empty="## [Unreleased]\n\n",
        opened_by="release",
        link=f"[{{v}}]: {COMPARE}/v{{p}}...v{{v}}\n",
        open_link=f"[Unreleased]: {COMPARE}/v{{p}}...HEAD\n",
    ),
    "link that goes with the heading": Style(
        "CHANGELOG.md",
        "## [Unreleased]\n\n{e}\n\n",
        "## [{v}] - {d}\n\n{e}\n\n",
        opened_by="next commit",
        link="[{v}]: https://example.org/demo/releases/tag/{v}\n",
        open_link=f"[Unreleased]: {COMPARE}/{{p}}...main\n",
    ),
    "inline links": Style(
        "CHANGELOG.md",
        f"## [Unreleased]({COMPARE}/{{p}}...HEAD)\n\n{{e}}\n\n",
        f"## [{{v}}]({COMPARE}/{{p}}...{{v}}) - {{d}}\n\n{{e}}\n\n",
        opened_by="next commit",
    ),
    "inline links in reStructuredText": Style(
        "CHANGELOG.rst",
        f"`Unreleased <{COMPARE}/{{p}}...HEAD>`__\n===\n\n{{e}}\n\n",
        f"`v{{v}} <{COMPARE}/{{p}}...{{v}}>`__\n===\n\n{{e}}\n\n",
        opened_by="release",
    ),
    "date to fill in, and empty subsections": Style(
        "src/demo/CHANGELOG.md",
        "## [unreleased] - YYYY-MM-DD\n\n### Added\n\n-\n\n### Fixed\n\n{e}\n\n### Removed\n\n-\n\n---\n\n",
        "## [{v}] - {d}\n\n### Fixed\n\n{e}\n\n---\n\n",
        empty="## [unreleased] - YYYY-MM-DD\n\n### Added\n\n-\n\n### Fixed\n\n-\n\n### Removed\n\n-\n\n---\n\n",
        opened_by="next commit",
    ),
    "only the day is open": Style(
        "CHANGELOG.md", "## [{v}] - 2024-MM-DD\n\n{e}\n\n", "## [{v}] - {d}\n\n{e}\n\n", opened_by="next commit"
    ),
    "in development": Style(
        "CHANGES.rst",
        "Release {v} (in development)\n===\n\nBugs fixed\n~~~\n\n{e}\n\nTesting\n~~~\n\n",
        "Release {v} (released {d})\n===\n\nBugs fixed\n~~~\n\n{e}\n\n",
        date="%b %d, %Y",
        opened_by="next commit",
    ),
    "next section opened by the release": Style(
        "ChangeLog",
        "What's New in demo {v}?\n===\nRelease date: TBA\n\n{e}\n\n",
        "What's New in demo {v}?\n===\nRelease date: {d}\n\n{e}\n\n",
        top="***\nLog\n***\n\nWhat's New in demo 2.0.0?\n=========================\nRelease date: TBA\n\n",
        opened_by="release",
    ),
    "words of its own": Style(
        "docs/release-notes.md",
        "## Latest Changes\n\n### Fixes\n\n{e}\n\n",
        "## {v}\n\n### Fixes\n\n{e}\n\n",
        top="# Release Notes\n\n",
        empty="## Latest Changes\n\n",
        opened_by="release",
    ),
    "status in words of its own": Style(
        "NEWS.rst", "{v}\n===\n\nComing soon!\n\n{e}\n\n", "{v}\n===\n\nOut on {d}\n\n{e}\n\n", date="%-d %B %Y"
    ),
    "title in words of its own": Style("NEWS.md", "## {v} (brewing)\n\n{e}\n\n", "## {v} ({d})\n\n{e}\n\n"),
    "entries right below the page's title": Style("NEWS.md", "{e}\n\n", "## {v} ({d})\n\n{e}\n\n", top="# News\n\n"),
    "no word at all": Style("NEWS.md", "## {v}\n\n{e}\n\n", "## {v} ({d})\n\n{e}\n\n"),
    "development version": Style("NEWS.md", "## {v}.dev0\n\n{e}\n\n", "## {v}\n\n{e}\n\n"),
    "bold": Style(
        "docs/versionhistory.rst", "**UNRELEASED**\n\n{e}\n\n", "**{v}**\n\n{e}\n\n", top="History\n=======\n\n"
    ),
    "emphasis": Style(
        "CHANGELOG.rst",
        "*unreleased*\n~~~\n\n{e}\n\n",
        "{v} - {d}\n~~~\n\n{e}\n\n",
        empty="*unreleased*\n~~~\n\nNo unreleased changes.\n\n",
        opened_by="next commit",
    ),
    "zest.releaser": Style(
        "CHANGES.rst",
        "{v} (unreleased)\n===\n\n{e}\n\n",
        "{v} ({d})\n===\n\n{e}\n\n",
        empty="{v} (unreleased)\n===\n\n- Nothing changed yet.\n\n",
        opened_by="next commit",
    ),
    "label above": Style(
        "doc/whats-new.rst",
        ".. _whats-new.{v}:\n\nv{v} (unreleased)\n===\n\n{e}\n\n",
        ".. _whats-new.{v}:\n\nv{v} ({d})\n===\n\n{e}\n\n",
        date="%-d %b, %Y",
        opened_by="next commit",
    ),
    "label that the release adds": Style(
        "CHANGES.rst", "Unreleased\n===\n\n{e}\n\n", ".. _changes_{dashed}:\n\nVersion {v} — {d}\n===\n\n{e}\n\n"
    ),
    "note below the title": Style(
        "CHANGELOG.rst",
        "{v} - `main`_\n~~~\n\n.. note:: This version is not yet released and is under active development.\n\n{e}\n\n",
        "{v} - {d}\n~~~\n\n{e}\n\n",
        opened_by="next commit",
    ),
    "directive": Style(
        "docs/build/changelog.rst",
        ".. changelog::\n    :version: {v}\n    :include_notes_from: unreleased\n\n{e}\n\n",
        ".. changelog::\n    :version: {v}\n    :released: {d}\n\n{e}\n\n",
        date="%B %-d, %Y",
        top="=============\n1.1 Changelog\n=============\n\n",
        opened_by="next commit",
    ),
    "overline": Style(
        "CHANGELOG.rst",
        "***\n{v} - *Unreleased*\n***\n\n{e}\n\n",
        "***\n{v} - {d}\n***\n\n{e}\n\n",
        date="%B %-d%o, %Y",
    ),
    "expected": Style(
        "NEWS.rst", "{v}\n===\n\n*Expected May 7, 2025*\n\n{e}\n\n", "{v}\n===\n\n*{d}*\n\n{e}\n\n", date="%B %-d, %Y"
    ),
    "comments for contributors": Style(
        "CHANGES.md",
        "## Unreleased\n\n### Highlights\n\n<!-- Big news -->\n\n### Parser\n\n<!-- Changes to\nit -->\n\n{e}\n\n",
        "## {v}\n\n### Parser\n\n{e}\n\n",
        opened_by="next commit",
    ),
    "plain text": Style("NEWS", "{v} (unreleased)\n\n{e}\n\n", "{v} ({d})\n\n{e}\n\n"),
}


def release_three(repo, style):
    released = []
    for version in DAYS:
        repo.commit("Fix the lock", {style.path: style.text(released, version)})
        if len(released) == 3:
            return released
        released.append(version)
        commit_release(repo, version, {style.path: style.at_release(released)})
        if style.opened_by == "next commit":
            repo.commit("Start over", {style.path: style.text(released, following(version), has_entry=False)})
    raise AssertionError


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES.values(), ids=list(STYLES))
def test_the_next_release_is_made_like_the_earlier_ones(repo, style):
    released = [*release_three(repo, style), "1.1.1"]

    table = learned(repo)
    found = edits(repo, table, "1.1.1", day=DAYS["1.1.1"], previous="1.1.0")

    assert {path: data.decode() for path, data in found.items()} == {style.path: style.at_release(released)}

    project = project_with(repo, table)
    commit_release(repo, "1.1.1", found)
    [last] = past_releases(project, 1)
    assert changelog.explains(project, last, last.values) == {style.path}
    assert "number 111" in changelog.release_notes(project, "HEAD", "1.1.1")
    assert "number 110" not in changelog.release_notes(project, "HEAD", "1.1.1")

    values = Values("1.1.1", previous="1.1.0", date=DAYS["1.1.1"])
    reopened = changelog.reopen_edits(project, "HEAD", values, None)
    if style.opened_by == "next commit":
        assert reopened[style.path].decode() == style.text(released, "1.1.2", has_entry=False)
        repo.commit("Start over", reopened)
        assert changelog.reopen_edits(project, "HEAD", values, None) == {}
    else:
        assert reopened == {}


@pytest.mark.parametrize(
    "name", ["status below the title", "inline links", "bold", "zest.releaser", "label above", "directive", "overline"]
)
def test_a_path_is_setting_enough_for_the_usual_wordings(repo, name):
    style = STYLES[name]
    repo.commit("Start", {style.path: style.text(["1.0.0", "1.0.1", "1.1.0"], "1.1.1")})

    found = edits(repo, {"files": [{"path": style.path}]}, "1.1.1", day=DAYS["1.1.1"])

    assert found[style.path].decode() == style.text(list(DAYS))


def test_a_minor_release_keeps_the_heading_where_only_those_do(repo):
    style = STYLES["stays after a minor release"]
    release_three(repo, style)

    found = edits(repo, learned(repo), "1.2.0")

    assert found[style.path].startswith(b"# Log\n\n## Unreleased\n\n## Version 1.2.0 (2025-02-01)\n\n- Fix")


def test_the_new_heading_names_the_next_development_version(repo):
    style = STYLES["label above"]
    release_three(repo, style)
    table = learned(repo)
    commit_release(repo, "1.1.1", edits(repo, table, "1.1.1"))

    found = changelog.reopen_edits(project_with(repo, table), "HEAD", Values("1.1.1"), "1.10.0.dev0")

    assert found[style.path].startswith(b".. _whats-new.1.10.0:\n\nv1.10.0 (unreleased)\n====================\n\n.. _")
