"""Fragments, with the real towncrier."""

import datetime
from dataclasses import replace

import pytest

from tools.release import changelog
from tools.release.errors import ReleaseError
from tools.release.history.past_releases import past_releases

from .histories import DAYS, commit_release, edits, learned, project_with

MARKER = "News\n====\n\n.. towncrier release notes start\n\n"
OLD = "Demo 1.0.0 (2024-01-09)\n=======================\n\n- Café.\n"
SETTINGS = '[tool.towncrier]\ndirectory = "news"\nname = "Demo"\n'
TABLE = {"towncrier": [{"config": "towncrier.toml"}]}
MARKDOWN = (
    '[tool.towncrier]\ndirectory = "news"\nfilename = "NEWS.md"\ntitle_format = "## {version} - {project_date}"\n'
)


def test_fragments_become_a_section_and_the_rest_of_the_file_stays(repo):
    fragments = {"news/12.bugfix.rst": "Fix ``lock``.\r\n", "news/+idea.feature": "An orphan."}
    others = {"news/README.rst": "How to.", "news/notes.txt": "No fragment."}
    saved = f"{MARKER}{OLD}".replace("\n", "\r\n").encode("cp1252")
    repo.commit("Start", {"towncrier.toml": SETTINGS, "NEWS.rst": saved, **fragments, **others})
    project = project_with(repo, TABLE)
    assert changelog.pending_fragments(project, "HEAD") == sorted(fragments)

    found = edits(repo, TABLE, "1.1.0")

    text = found["NEWS.rst"].decode("cp1252")
    assert found == {"NEWS.rst": found["NEWS.rst"], **dict.fromkeys(fragments)}
    assert text.count("\n") == text.count("\r\n")
    assert text.replace("\r", "").startswith(f"{MARKER}Demo 1.1.0 (2025-02-01)\n")
    assert text.replace("\r", "").endswith(OLD)
    repo.commit("Release", found)
    assert changelog.pending_fragments(project, "HEAD") == []
    notes = changelog.release_notes(project, "HEAD", "1.1.0")
    assert notes == "## Features\n\n- An orphan.\n\n## Bugfixes\n\n- Fix `lock`. (#12)\n"


def test_the_package_is_never_imported(repo):
    settings = '[tool.towncrier]\npackage = "demo"\npackage_dir = "src"\n'
    package = {"src/demo/__init__.py": "import missing", "src/demo/newsfragments/1.doc": "Explain."}
    repo.commit("Start", {"lib/pyproject.toml": settings, **{f"lib/{path}": text for path, text in package.items()}})

    found = edits(repo, {"towncrier": [{"config": "lib/pyproject.toml"}]}, "1.1.0")

    assert found["lib/NEWS.rst"].startswith(b"Demo 1.1.0 (2025-02-01)\n")
    assert found["lib/src/demo/newsfragments/1.doc"] is None


def test_the_projects_template_and_start_string_are_used(repo):
    settings = f'{MARKDOWN}template = "tools/news.md"\nstart_string = "<!-- here -->\\n"\n'
    template = "{% for text in sections['']['feature'] %}\n* {{ text }}!\n{% endfor %}\n"
    files = {"tools/news.md": template, "news/1.feature.md": "Fly", "NEWS.md": "# News\n\n<!-- here -->\n"}
    repo.commit("Start", {"towncrier.toml": settings, **files})

    text = edits(repo, TABLE, "1.1.0")["NEWS.md"].decode()

    assert " ".join(text.split()) == "# News <!-- here --> ## 1.1.0 - 2025-02-01 * Fly!"


def test_a_file_for_each_release_and_no_fragments(repo):
    settings = (
        f'{SETTINGS}single_file = false\nfilename = "docs/{{project_date}}-{{version}}.rst"\ntitle_format = false'
    )
    repo.commit("Start", {"towncrier.toml": settings})

    assert edits(repo, TABLE, "1.1.0") == {"docs/2025-02-01-1.1.0.rst": b"\nNo significant changes.\n"}


def test_a_fragment_that_came_after_the_section_is_pending(repo):
    repo.commit("Start", {"towncrier.toml": SETTINGS, "NEWS.rst": MARKER + OLD, "news/1.bugfix": "Late."})

    assert edits(repo, TABLE, "1.0.0") == {}
    assert changelog.pending_fragments(project_with(repo, TABLE), "HEAD") == ["news/1.bugfix"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[tool.other]", r"has no \[tool.towncrier\] in towncrier.toml"),
        ("[tool.towncrier", "towncrier.toml is not valid TOML"),
        ("[tool.towncrier]\ndirectory = 3", r"Bad setting under \[tool.towncrier\]"),
        (f'{SETTINGS}filename = "../NEWS.rst"', "outside the repository"),
        (f'{SETTINGS}template = "gone.rst"', "towncrier failed.*'gone.rst' does not exist"),
        (f"{SETTINGS}ignore = []", "towncrier failed.*Invalid news fragment name: typo.bugfx"),
    ],
)
def test_settings_that_towncrier_cannot_use_are_an_error(repo, settings, message):
    repo.commit("Start", {"towncrier.toml": settings, "news/typo.bugfx": "Fix."})

    with pytest.raises(ReleaseError, match=message):
        edits(repo, TABLE, "1.1.0")


def release_by_hand(repo, version, title, folders=("",), day=None):
    """What towncrier would have committed, without the time that it takes."""
    fragments = [f"{folder}news/{version[::2]}.bugfix.md" for folder in folders]
    repo.commit("Fix", dict.fromkeys(fragments, "Fix."))
    written = {}
    for folder in folders:
        file = repo.path / folder / "NEWS.md"
        written[f"{folder}NEWS.md"] = f"## {title}\n\n- Fix.\n\n{file.read_text() if file.exists() else ''}"
    commit_release(repo, version, {**written, **dict.fromkeys(fragments)}, day)


def test_what_maintainers_passed_to_towncrier_is_learned(repo):
    def with_groups(release):
        return replace(release.values, groups={"beta": f"0.{release.version.micro}b0"})

    repo.commit("Start", {"pyproject.toml": MARKDOWN})
    for version in ("1.0.0", "1.0.1"):
        release_by_hand(repo, version, f"v{version}/0.{version[-1]}b0 - {DAYS[version]:%d %B %Y}")

    table = learned(repo, values_of=with_groups)

    run = {"config": "pyproject.toml", "version": "v{version}/{beta.version}", "date": "{date:%d %B %Y}"}
    assert table == {"towncrier": [run]}
    project = project_with(repo, table)
    last = past_releases(project)[0]
    assert changelog.explains(project, last, with_groups(last)) == {"NEWS.md", "news/101.bugfix.md"}


def test_one_file_of_settings_serves_several_packages(repo):
    repo.commit("Start", {"towncrier.toml": MARKDOWN})
    release_by_hand(repo, "1.0.0", "1.0.0 - 2024-01-09", ["a/", "b/"])
    repo.commit("Fix", {"a/news/2.bugfix.md": "Fix A.", "b/news/2.bugfix.md": "Fix B."})

    table = learned(repo)
    repo.commit("Release", edits(repo, table, "1.0.1"))

    assert table == {"towncrier": [{"config": "towncrier.toml", "dir": folder} for folder in "ab"]}
    notes = changelog.release_notes(project_with(repo, table), "HEAD", "1.0.1")
    assert notes.index("`a/NEWS.md`") < notes.index("Fix A.") < notes.index("`b/NEWS.md`") < notes.index("Fix B.")


def test_a_pre_release_keeps_the_fragments_if_the_last_one_did(repo):
    repo.commit("Start", {"towncrier.toml": MARKDOWN, "news/100.bugfix.md": "Fix."})
    commit_release(repo, "1.0.0rc1", {}, datetime.date(2024, 1, 1))
    release_by_hand(repo, "1.0.0", "1.0.0 - 2024-01-09")
    repo.commit("Fix", {"news/2.bugfix.md": "Fix."})
    table = learned(repo)

    assert edits(repo, table, "1.1.0rc1") == {}
    assert changelog.pending_fragments(project_with(repo, table), "HEAD", "1.1.0rc1") == []
    assert changelog.pending_fragments(project_with(repo, table), "HEAD", "1.1.0") == ["news/2.bugfix.md"]


def test_an_abandoned_setup_is_not_learned(repo):
    repo.commit("Start", {"towncrier.toml": MARKDOWN})
    release_by_hand(repo, "1.0.0", "1.0.0 - 2024-01-09")
    repo.commit("Fix", {"news/2.bugfix.md": "Left behind."})
    commit_release(repo, "1.0.1", {"NEWS.md": "## 1.0.1 - 2024-03-22\n\n- By hand.\n"})

    assert learned(repo) == {"notes": "NEWS.md"}


def test_a_setup_that_is_newer_than_the_last_release_is_learned(repo):
    repo.commit("Start")
    commit_release(repo, "1.0.0", {"NEWS.md": "## v1.0.0 - 2024-01-09\n\n- By hand.\n"})
    repo.commit("Adopt towncrier", {"towncrier.toml": MARKDOWN, "news/2.bugfix.md": "Fix."})
    repo.commit("Add an example", {"example/towncrier.toml": SETTINGS, "example/news/1.misc": ""})

    assert learned(repo) == {"towncrier": [{"config": "towncrier.toml", "version": "v{version}"}]}


def test_fragments_at_the_top_are_found_although_the_project_has_a_name(repo):
    files = {"pyproject.toml": '[project]\nname = "demo"\n[tool.towncrier]\n', "newsfragments/1.bugfix": "Fix."}
    repo.commit("Start", files)
    commit_release(repo, "1.0.0", {"NEWS.rst": OLD, "newsfragments/1.bugfix": None})
    repo.commit("Fix", {"newsfragments/2.bugfix": "Fix more."})

    found = edits(repo, learned(repo), "1.0.1")

    assert found["newsfragments/2.bugfix"] is None
    assert b"Fix more." in found["NEWS.rst"]


def test_a_pre_release_gets_a_section_and_keeps_the_fragments_if_the_last_one_did(repo):
    repo.commit("Start", {"towncrier.toml": MARKDOWN, "news/1.bugfix.md": "Fix."})
    commit_release(repo, "1.0.0rc1", {"NEWS.md": "## 1.0.0rc1 - 2024-01-01\n\n- Fix.\n"}, datetime.date(2024, 1, 1))
    table = learned(repo)

    assert list(edits(repo, table, "1.0.0rc2")) == ["NEWS.md"]
    assert changelog.pending_fragments(project_with(repo, table), "HEAD", "1.0.0rc2") == []
    assert edits(repo, table, "1.0.0")["news/1.bugfix.md"] is None
