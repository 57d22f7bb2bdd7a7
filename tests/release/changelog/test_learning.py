import datetime
from dataclasses import replace

from tools.release import changelog
from tools.release.history.past_releases import past_releases

from .histories import DAYS, commit_release, edits, learned, project_with

PAST = ["1.0.0", "1.0.1", "1.1.0"]


def section(version, entry=None):
    return f"## {version} ({DAYS[version]})\n\n- {entry or f'Fix number {version[::2]}.'}\n\n"


def waiting(version):
    return f"## Unreleased\n\n- Fix number {version[::2]}.\n\n"


def test_a_changelog_that_is_written_at_release_time_only_gives_the_notes(repo):
    repo.commit("Start")
    text = ""
    for version in PAST:
        text = section(version) + text
        commit_release(repo, version, {"HISTORY.md": text, "docs/install.md": f"# Installing {version}\n\nUse pip.\n"})

    table = learned(repo)

    assert table == {"notes": "HISTORY.md"}
    assert edits(repo, table, "1.1.1") == {}
    project = project_with(repo, table)
    assert changelog.release_notes(project, "HEAD", "1.0.1") == "- Fix number 101.\n"
    assert changelog.release_notes(project, "HEAD", "1.1.1") is None
    last = past_releases(project)[0]
    assert changelog.explains(project, last, last.values) == set()


def test_a_heading_that_never_gathers_entries_is_not_claimed(repo):
    top = "## Unreleased\n\n- [Short description of the change.]\n\n"
    repo.commit("Start", {"HISTORY.md": top})
    text = ""
    for version in PAST:
        text = section(version) + text
        commit_release(repo, version, {"HISTORY.md": top + text})

    assert learned(repo) == {"notes": "HISTORY.md"}


def test_a_heading_that_releases_leave_open_is_not_claimed(repo):
    repo.commit("Start", {"CHANGES.md": waiting("1.0.0")})
    for version in PAST:
        commit_release(repo, version, {})

    assert learned(repo) == {}


def test_a_project_with_no_release_yet_has_its_changelog_found(repo):
    repo.commit("Start", {"CHANGELOG.md": waiting("1.0.0")})

    assert learned(repo) == {"files": [{"path": "CHANGELOG.md"}]}


def test_an_entry_that_every_release_has_is_no_placeholder(repo):
    opened = "## Unreleased\n\n- Update the translations.\n\n"
    text = ""
    for version in PAST:
        repo.commit("Translate", {"CHANGES.md": opened + text})
        text = section(version, "Update the translations.") + text
        commit_release(repo, version, {"CHANGES.md": text})
    repo.commit("Translate", {"CHANGES.md": opened + text})

    written = edits(repo, learned(repo), "1.1.1")["CHANGES.md"].decode()

    assert written == "## 1.1.1 (2025-02-01)\n\n- Update the translations.\n\n" + text


def test_a_file_that_only_states_the_version_is_no_changelog(repo):
    for version in PAST:
        repo.commit("Start", {"version.txt": f"{version}.dev\n"})
        commit_release(repo, version, {"version.txt": f"{version}\n"})
    repo.commit("Start", {"version.txt": "1.2.0.dev\n"})

    assert learned(repo) == {}


def test_entries_that_a_release_commit_added_are_in_no_template(repo):
    text = ""
    for version in PAST:
        repo.commit("Fix", {"CHANGES.md": waiting(version) + text})
        text = section(version).replace("\n\n", f"\n\nThanks to the {version[::2]} people who helped!\n\n", 1) + text
        commit_release(repo, version, {"CHANGES.md": f"## Unreleased\n\n- Idea {version[::2]}.\n\n{text}"})

    [file] = learned(repo)["files"]

    assert file == {"path": "CHANGES.md", "released": "## {version} ({date})", "next": "## Unreleased\n\n"}


def test_a_section_that_was_finished_before_the_release_commit_is_evidence_too(repo):
    text = ""
    for version in PAST:
        repo.commit("Fix", {"CHANGES.md": waiting(version) + text})
        text = section(version) + text
        repo.commit("Date the changelog", {"CHANGES.md": text.replace("Fix", "Fxi", 1)})
        repo.commit("Correct a typo", {"CHANGES.md": text})
        commit_release(repo, version, {})

    assert learned(repo) == {"files": [{"path": "CHANGES.md", "released": "## {version} ({date})"}]}


def test_each_changelog_of_a_repository_has_its_own_habits(repo):
    core = extra = ""
    for version in PAST:
        has_extra = version != "1.0.1"
        repo.commit(
            "Fix", {"CHANGES.md": waiting(version) + core, "extra/CHANGES.md": waiting(version) * has_extra + extra}
        )
        core = section(version) + core
        extra = section(version) * has_extra + extra
        commit_release(repo, version, {"CHANGES.md": core, "extra/CHANGES.md": extra})
    repo.commit("Fix", {"CHANGES.md": waiting("1.1.1") + core, "vendor/x/CHANGES.md": waiting("7.0.0") + core})

    table = learned(repo)

    assert [(file["path"], file.get("required")) for file in table["files"]] == [
        ("CHANGES.md", None),
        ("extra/CHANGES.md", False),
    ]
    assert list(edits(repo, table, "1.1.1")) == ["CHANGES.md"]


def test_a_file_for_each_version(repo):
    def page(version, date):
        title = f"What's new in {version} ({date})"
        return f".. _whatsnew_{version[::2]}:\n\n{title}\n{'-' * len(title)}\n\n- Fix number {version[::2]}.\n"

    for version in PAST:
        repo.commit("Fix", {f"doc/whatsnew/v{version}.rst": page(version, "Month XX, 2024")})
        commit_release(repo, version, {f"doc/whatsnew/v{version}.rst": page(version, f"{DAYS[version]:%B %d, %Y}")})
    repo.commit(
        "Fix", {f"doc/whatsnew/v{version}.rst": page(version, "May ??, 2025") for version in ("1.1.1", "2.0.0")}
    )

    assert edits(repo, learned(repo), "1.1.1") == {
        "doc/whatsnew/v1.1.1.rst": page("1.1.1", "February 01, 2025").encode()
    }


def test_a_file_for_each_series_leaves_the_other_series_open(repo):
    texts = {"10": "", "11": ""}
    for version in PAST:
        series = version[:3:2]
        repo.commit("Fix", {f"doc/changelog_{series}.md": waiting(version) + texts[series]})
        texts[series] = section(version) + texts[series]
        commit_release(repo, version, {f"doc/changelog_{series}.md": texts[series]})
    repo.commit("Fix", {f"doc/changelog_{series}.md": waiting("1.1.1") + text for series, text in texts.items()})

    assert list(edits(repo, learned(repo), "1.1.1")) == ["doc/changelog_11.md"]


def test_another_groups_version_is_in_a_heading_or_has_a_changelog(repo):
    def with_groups(release):
        return replace(release.values, groups={"beta": f"0.{release.version.minor}b{release.version.micro}"})

    both = beta = ""
    for version in PAST:
        other = f"0.{version[2]}b{version[4]}"
        repo.commit("Fix", {"CHANGES.md": waiting(version) + both, "beta/CHANGES.md": waiting(version) + beta})
        both = section(version).replace(version, f"{version}/{other}") + both
        beta = section(version).replace(version, other) + beta
        commit_release(repo, version, {"CHANGES.md": both, "beta/CHANGES.md": beta})
    repo.commit("Fix", {"CHANGES.md": waiting("1.1.1") + both, "beta/CHANGES.md": waiting("1.1.1") + beta})

    found = edits(repo, learned(repo, values_of=with_groups), "1.1.1", groups={"beta": "0.1b1"})

    assert found["CHANGES.md"].startswith(b"## 1.1.1/0.1b1 (2025-02-01)\n")
    assert found["beta/CHANGES.md"].startswith(b"## 0.1b1 (2025-02-01)\n")


def test_a_pre_release_leaves_the_section_open_if_the_last_one_did(repo):
    repo.commit("Fix", {"CHANGES.md": waiting("1.0.0")})
    commit_release(repo, "1.0.0rc1", {}, datetime.date(2024, 1, 1))
    commit_release(repo, "1.0.0", {"CHANGES.md": section("1.0.0")})
    repo.commit("Fix", {"CHANGES.md": waiting("1.1.0") + section("1.0.0")})
    table = learned(repo)

    assert edits(repo, table, "1.1.0rc1") == {}
    assert list(edits(repo, table, "1.1.0")) == ["CHANGES.md"]


def test_headings_that_were_all_reworded_give_the_new_wording(repo):
    text = ""
    for version in PAST:
        repo.commit("Fix", {"CHANGES.md": waiting(version) + text})
        text = section(version) + text
        commit_release(repo, version, {"CHANGES.md": text})
    repo.commit("Reword", {"CHANGES.md": waiting("1.1.1") + text.replace("## ", "## Version ")})

    assert edits(repo, learned(repo), "1.1.1")["CHANGES.md"].startswith(b"## Version 1.1.1 (2025-02-01)\n")


def test_two_versions_joined_by_a_hyphen_are_both_followed(repo):
    def with_groups(release):
        return replace(release.values, groups={"beta": f"0.{release.version.minor}b{release.version.micro}"})

    text = ""
    for version in PAST:
        both = f"{version}-0.{version[2]}b{version[4]}"
        repo.commit("Fix", {"CHANGES.md": waiting(version) + text})
        text = section(version).replace(version, both) + text
        commit_release(repo, version, {"CHANGES.md": f"## [Unreleased](https://example.org/v{both}...HEAD)\n\n{text}"})

    [file] = learned(repo, values_of=with_groups)["files"]
    [without_groups] = learned(repo)["files"]

    assert file["released"] == "## {version}-{beta.version} ({date})"
    assert file["next"] == "## [Unreleased](https://example.org/v{version}-{beta.version}...HEAD)\n\n"
    assert without_groups == {"path": "CHANGES.md"}, "no old version may be left in a template"
