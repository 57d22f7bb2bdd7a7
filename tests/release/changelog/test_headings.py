import codecs

import pytest

from tools.release import changelog
from tools.release.errors import ReleaseError
from tools.release.templates import Values

from .histories import edits, project_with

OLD = "## 1.0.0 (2024-01-09)\n\n- Café.\n"


def released(repo, text, version="1.1.0", path="CHANGES.md", **keys):
    repo.commit("Start", {path: text})
    found = edits(repo, {"files": [{"path": path, **keys}]}, version, previous="1.0.0")
    return found[path].decode() if found else None


def test_nothing_happens_without_settings(repo):
    repo.commit("Start", {"CHANGES.md": f"## Unreleased\n\n{OLD}"})
    project = project_with(repo, {})

    assert edits(repo, {}, "1.1.0") == {}
    assert changelog.pending_fragments(project, "HEAD") == []
    assert changelog.release_notes(project, "HEAD", "1.0.0") is None


def test_a_heading_that_planned_another_version_gets_the_one_that_ships(repo):
    text = ".. _v1-0-1:\n\n1.0.1 (unreleased)\n-----\n\n- New.\n\n.. _v1-0-0:\n\n1.0.0 (2024-01-09)\n-----\n\n- Old.\n"

    new = released(repo, text, "1.10.0", "CHANGES.rst")

    assert new.startswith(f".. _v1-10-0:\n\n1.10.0 (2025-02-01)\n{'-' * 19}\n\n- New.\n\n.. _v1-0-0:")


@pytest.mark.parametrize(("version", "still_open"), [("1.0.1", "2.0.0"), ("1.0.2", "2.0.0"), ("2.0.0", "1.0.1")])
def test_of_two_open_sections_the_one_of_that_series_is_finished(repo, version, still_open):
    new = released(repo, f"## 2.0.0 (unreleased)\n\n- A.\n\n## 1.0.1 (unreleased)\n\n- B.\n\n{OLD}", version)

    assert f"## {version} (2025-02-01)" in new
    assert f"## {still_open} (unreleased)" in new


@pytest.mark.parametrize(
    "text",
    [
        f"{OLD}\n## 0.9.1 (unreleased)\n\n- Never shipped.\n",
        f"```\n## Unreleased\n```\n\n{OLD}",
        f"<!--\n## Unreleased\n-->\n\n{OLD}",
        f"Unreleased changes are listed elsewhere.\n\n{OLD}",
        "## 1.0.0 (2024-01-09)\n\nUnreleased locks no longer leak.\n\n### Unreleased locks\n\n- Fixed.\n",
    ],
    ids=["further down", "code", "comment", "prose", "entries"],
)
def test_a_changelog_with_nothing_for_the_release_is_an_error(repo, text):
    with pytest.raises(
        ReleaseError, match=r'CHANGES\.md has neither an "Unreleased" heading nor a section for 1\.1\.0'
    ):
        released(repo, text)
    assert released(repo, text, required=False) is None


def test_a_missing_changelog_is_an_error(repo):
    repo.commit("Start")

    with pytest.raises(ReleaseError, match=r"has no changelog docs/1\.1\.rst"):
        edits(repo, {"files": [{"path": "docs/{series}.rst"}]}, "1.1.0")


@pytest.mark.parametrize("title", ["1.1.0 (2025-01-20)", "1.1 (2025-01-20)", "1.1.0 (20. Januar 2025)"])
def test_a_section_that_was_finished_beforehand_stays(repo, title):
    assert released(repo, f"## Unreleased\n\n## {title}\n\n- New.\n\n{OLD}") is None


def test_a_subtitle_with_a_number_is_not_a_release(repo):
    new = released(repo, f"## Unreleased\n\n### Support for Python 3.13\n\n- New.\n\n### 1.1.0 migration\n\n{OLD}")

    assert new.startswith("## 1.1.0 (2025-02-01)\n\n### Support")


def test_a_pre_release_can_leave_the_section_open(repo):
    assert released(repo, f"## Unreleased\n\n{OLD}", "1.1.0rc1", **{"pre-releases": False}) is None
    assert released(repo, f"## Unreleased\n\n{OLD}", "1.1.0rc1").startswith("## 1.1.0rc1 (2025-02-01)")


def test_a_first_release_gets_a_heading_in_the_same_markup(repo):
    assert released(repo, "## [Unreleased]\n\n- New.\n") == "## [1.1.0] - 2025-02-01\n\n- New.\n"


def test_a_nickname_is_not_repeated(repo):
    text = '## Unreleased\n\n## 1.0.0 "Otter" (2024-01-09)\n\n## 0.9.0 (2023-01-09) - The fast one\n'

    assert released(repo, text).startswith("## 1.1.0 (2025-02-01)\n")


def test_links_follow_the_earlier_ones(repo):
    site = "https://example.org/demo"
    text = f"## [Unreleased]\n\n## [1.0.0] - 2024-01-09\n\n[Unreleased]: {site}/compare/v1.0.0...HEAD\n"

    new = released(repo, f"{text}[1.0.0]: {site}/releases/tag/v1.0.0\n")

    assert new.splitlines()[-3:] == [
        f"[Unreleased]: {site}/compare/v1.1.0...HEAD",
        f"[1.1.0]: {site}/compare/v1.0.0...v1.1.0",
        f"[1.0.0]: {site}/releases/tag/v1.0.0",
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "cp1252")],
)
def test_the_encoding_and_the_line_endings_stay(repo, mark, encoding, ending):
    def saved(text):
        return mark + text.replace("\n", ending).encode(encoding)

    repo.commit("Start", {"CHANGES.md": saved(f"## Unreleased\n\n{OLD}".rstrip())})

    found = edits(repo, {"files": [{"path": "CHANGES.md", "next": "## Unreleased"}]}, "1.1.0")

    assert found == {"CHANGES.md": saved(f"## Unreleased\n\n## 1.1.0 (2025-02-01)\n\n{OLD}".rstrip())}


def test_mixed_line_endings_stay(repo):
    assert (
        released(repo, f"## Unreleased\n\n- A.\r\n- B.\n\n{OLD}") == f"## 1.1.0 (2025-02-01)\n\n- A.\r\n- B.\n\n{OLD}"
    )


def test_a_link_to_the_changelog_stays_a_link(repo):
    (repo.path / "CHANGES.md").symlink_to("docs/changes.md")
    repo.commit("Start", {"docs/changes.md": f"## Unreleased\n\n{OLD}"})

    assert list(edits(repo, {"files": [{"path": "CHANGES.md"}]}, "1.1.0")) == ["docs/changes.md"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"released": "## {verison}"}, "changelog.files.released.*unknown placeholder"),
        ({"released": "## {core.version}"}, "names the group core"),
        ({"released": "## Done"}, "would not read as the release of 1.1.0"),
        ({"group": "core"}, "has no group 'core'"),
        ({"path": "../CHANGES.md"}, "changelog.files.path"),
        ({"heading": "x"}, "unknown key `heading`"),
    ],
)
def test_a_setting_that_makes_no_sense_is_named(repo, keys, message):
    repo.commit("Start", {"CHANGES.md": f"## Unreleased\n\n{OLD}"})
    project = project_with(repo, {"files": [{"path": "CHANGES.md", **keys}]})

    with pytest.raises(ReleaseError, match=message):
        changelog.release_edits(project, "HEAD", Values("1.1.0"))


def test_the_section_after_a_pre_release_is_for_its_final_release(repo):
    opening = "## {major}.{minor}.{patch+1} (unreleased)"

    new = released(repo, f"## 1.1.0 (unreleased)\n\n{OLD}", "1.1.0rc1", next=opening)

    assert new.startswith("## 1.1.0 (unreleased)\n\n## 1.1.0rc1 (2025-02-01)\n")


def test_an_empty_open_section_ends_at_the_release_below(repo):
    new = released(repo, "## Unreleased\n\n## Demo 1.0.0 (2024-01-09)\n\n- Old.\n")

    assert new.startswith("## Demo 1.1.0 (2025-02-01)\n\n## Demo 1.0.0")


def test_an_open_section_may_stand_under_the_title_of_its_series(repo):
    assert "## 1.0.1 (2025-02-01)" in released(repo, f"# The 1.0 series\n\n## Unreleased\n\n{OLD}", "1.0.1")
