"""What `init` learns from earlier releases.

Each habit is a function from a moment to the files as the maintainers keep them then. After three releases and
`init`, every bump has to give what the maintainers would have written.
"""

import datetime
import tomllib
from dataclasses import dataclass, replace

import pytest
from packaging.version import Version

from tools.release.project import Project
from tools.release.versioning import bump

TODAY = datetime.date.today()
RELEASES = ("1.1.0", "1.1.1", "1.2.0")


@dataclass(frozen=True)
class Moment:
    version: str
    releases: tuple[str, ...]
    date: datetime.date

    @property
    def last(self):
        return self.releases[-1]

    @property
    def last_final(self):
        return [release for release in self.releases if not Version(release).is_prerelease][-1]

    @property
    def in_development(self):
        return Version(self.version).is_devrelease

    @property
    def numbers(self):
        return ", ".join(map(str, Version(self.version).release))

    def either(self, released, in_development):
        return in_development if self.in_development else released


def manifest(now):
    return {"pyproject.toml": f'[project]\nname = "demo"\nversion = "{now.version}"\n'}


def documents(now):
    return manifest(now) | {
        "README.md": f"# Demo\n\n    pip install demo=={now.last}\n\nNeeds other 1.2.0. New in 1.1.0: tea.\n",
        "docs/hooks.rst": f"- repo: demo\n  rev: v{now.last}\n- repo: other\n  rev: v1.1.0\n",
        ".github/ISSUE_TEMPLATE/bug.yml": f"placeholder: e.g. {now.last}\n",
        "Dockerfile": f"FROM base:1.2.0\nRUN pip install demo-{now.last}.tar.gz\n",
    }


def series(now):
    short = now.last.rpartition(".")[0]
    return manifest(now) | {"README.md": f"See /en/{short}/ for the manual.\npip install 'demo~={short}.0'\n"}


def dates(now):
    return manifest(now) | {
        "CITATION.cff": f"cff-version: 1.2.0\nversion: {now.last}\ndate-released: '{now.date}'\n",
        "docs/about.txt": f"Started on 2001-02-03.\nReleased on {now.date:%d %B %Y}.\n",
        "demo/banner.py": f'BANNER = "demo {now.last} ({now.date})"\n',
        "demo.1": f'.TH DEMO 1 "{now.date}" "demo {now.last}"\n',
    }


def switcher(now):
    entry = '  {{\n    "name": "{}",\n    "version": "{}"\n  }},\n'
    older = "".join(entry.format(release, release) for release in ("1.0.0", "0.9.0"))
    return manifest(now) | {"doc/switcher.json": entry.format(f"{now.last} (stable)", now.last) + older}


def phase_and_serial(now):
    phase = now.either("final", "alpha")
    return {"setup.py": "setup(name='demo')\n", "demo/__init__.py": f'VERSION = ({now.numbers}, "{phase}", 0)\n'}


def tuple_with_a_word(now):
    return manifest(now) | {"demo/__init__.py": f"version_info = ({now.numbers}{now.either('', ', 0x1')})\n"}


def released_flag(now):
    major, minor, patch = Version(now.version).release
    numbers = f"MAJOR = {major}\nMINOR = {minor}\nMICRO = {patch}\n"
    return {"setup.py": f"{numbers}ISRELEASED = {now.either(True, False)}\nsetup(name='demo')\n"}


def counter_flag(now):
    text = f'version_info = ({now.numbers}, "{now.either("final", "alpha")}", 0)\n_dev = {now.either(0, 1)}\n'
    return {"setup.py": "setup(name='demo')\n", "demo/version.py": text}


def suffix_line(now):
    major, minor, patch = Version(now.version).release
    text = f'_MAJOR = "{major}"\n_MINOR = "{minor}"\n_PATCH = "{patch}"\n_SUFFIX = "{now.either("", ".dev0")}"\n'
    return {"setup.py": "setup(name='demo')\n", "demo/version.py": text}


def commented_out_line(now):
    major, minor, patch = Version(now.version).release
    numbers = f"_version_major = {major}\n_version_minor = {minor}\n_version_patch = {patch}\n"
    extra = f'_version_extra = ".dev"\n{now.either("", "# ")}_version_extra = ""  # Uncomment for releases\n'
    return {"setup.py": "setup(name='demo')\n", "demo/core/release.py": numbers + extra}


def unusual_module(now):
    major, minor, patch = now.version.split(".", 2)
    text = f'MAJOR_VERSION: Final = {major}\nMINOR_VERSION: Final = {minor}\nPATCH_VERSION: Final = "{patch}"\n'
    return {"setup.py": "setup(name='demo')\n", "demo/const.py": text}


def unusual_constant(now):
    return {"setup.py": "setup(name='demo')\n", "demo/core.py": f'class App:\n    RELEASE = "{now.version}"\n'}


def final_number_and_a_flag(now):
    text = f"__version__ = '{Version(now.version).base_version}'\n"
    text += f"version_info: Final = ({now.numbers}, '{now.either('final', 'beta')}', 0)\n\n"
    text += f"_in_development = {now.in_development}\n"
    return {"setup.py": "setup(name='demo')\n", "demo/__init__.py": text}


def two_numbers(now):
    major, minor, _ = Version(now.last).release
    return manifest(now) | {"demo/info.py": f"version_info = ({major}, {minor})\nOLDEST_VERSION = (1, 2)\n"}


def name_and_numbers(now):
    numbers = now.last.replace(".", ", ")
    return manifest(now) | {"demo/_version.py": f'__version__ = Version("demo", {numbers})\n'}


def meson(now):
    return {"meson.build": f"project(\n  'demo',\n  version: '{now.version}',\n  meson_version: '>=1.2.0',\n)\n"}


HABITS = [
    documents,
    series,
    dates,
    switcher,
    phase_and_serial,
    tuple_with_a_word,
    released_flag,
    counter_flag,
    suffix_line,
    commented_out_line,
    unusual_module,
    unusual_constant,
    two_numbers,
    name_and_numbers,
    meson,
]


def make_history(repo, habit, releases=RELEASES, then="1.2.1.dev0"):
    """Release each version from its development version, and return the moment afterwards."""
    now = Moment("1.0.0", ("1.0.0",), TODAY - datetime.timedelta(30))
    for version in releases:
        repo.commit("Back to development", habit(replace(now, version=f"{Version(version).base_version}.dev0")))
        now = Moment(version, (*now.releases, version), now.date + datetime.timedelta(3))
        repo.commit(f"Release {version}", habit(now))
        repo.git("tag", f"v{version}")
    now = replace(now, version=then)
    repo.commit("Back to development", habit(now))
    return now


def assert_files(repo, expected):
    assert {path: (repo.path / path).read_text() for path in expected} == expected


def settings(repo):
    return tomllib.loads((repo.path / "rlrelease.toml").read_text())["version"]


@pytest.mark.slow
@pytest.mark.parametrize("habit", HABITS, ids=lambda habit: habit.__name__)
def test_bumps_follow_the_habit(repo, habit):
    now = make_history(repo, habit)
    assert repo.release("init", "--json").json["stale"] == []

    for version in ("1.2.1", "1.3.0.dev0", "1.3.0"):
        repo.release("bump", version)
        now = replace(now, version=version)
        if not now.in_development:
            now = Moment(version, (*now.releases, version), TODAY)
        assert_files(repo, habit(now))
    assert repo.release("bump", "--check", "--json").json == {"version": "1.3.0", "stale": []}


def test_each_site_is_written_with_its_evidence_and_only_once(repo):
    make_history(repo, documents)
    repo.release("init")
    written = (repo.path / "rlrelease.toml").read_text()
    assert "# Changed by the release commits of 1.2.0, 1.1.1 and 1.1.0.\n" in written
    assert {"path": "README.md", "pattern": "demo=={version}", "when": "release"} in settings(repo)["sites"]
    assert not repo.release("init", "--json").json["changed"]


def test_a_site_that_previews_skip_holds_the_last_final_release(repo):
    def habit(now):
        return manifest(now) | {"README.md": f"pip install demo=={now.last_final}\n"}

    now = make_history(repo, habit, ("1.1.0", "1.2.0rc1", "1.2.0"))
    repo.release("init")
    repo.release("bump", "rc")
    assert_files(repo, habit(replace(now, version="1.2.1rc1")))
    repo.release("bump", "--check")
    repo.release("bump", "patch")
    assert_files(repo, {"README.md": "pip install demo==1.2.1\n"})


def test_changelogs_lists_and_generated_output_are_no_sites(repo):
    def habit(now):
        newest_first = now.releases[::-1]
        return manifest(now) | {
            "CHANGES.md": f"[Unreleased]: compare/v{now.last}...HEAD\n",
            "docs/index.rst": "".join(f"   release-{release}\n" for release in newest_first),
            "docs/log.rst": "".join(f"Version {one}\n" for one in dict.fromkeys((now.version, *newest_first))),
            "bug.yml": "".join(f"- v{release}\n" for release in newest_first[:2]),
            "docs/output.rst": f"demo {now.last} took {len(now.releases)} seconds\n",
            "demo.1": f"# Generated by a tool\ndemo {now.last}\n{'x' * len(now.releases)} options\n",
        }

    make_history(repo, habit)
    repo.release("init")
    assert [site["path"] for site in settings(repo)["sites"]] == ["pyproject.toml"]


def test_a_line_that_releases_leave_alone_is_no_site_and_init_says_so(repo):
    make_history(repo, lambda now: manifest(now) | {"docs/conf.py": 'release = "0.3.0"\n'})
    setup = repo.release("init", "--json").json
    assert [site["path"] for site in setup["sites"]] == ["pyproject.toml"]
    assert setup["suggestions"][0]["path"] == "docs/conf.py"
    assert "1.2.0, 1.1.1 and 1.1.0 left it alone" in setup["suggestions"][0]["reason"]


def test_another_projects_pin_needs_more_than_a_coincidence(repo):
    def habit(now):
        return manifest(now) | {"requirements.txt": f"sister>={'1.1.1' if now.last == '1.2.0' else now.last}\n"}

    make_history(repo, habit)
    repo.release("init")
    assert [site["path"] for site in settings(repo)["sites"]] == ["pyproject.toml"]


def test_a_constant_that_only_keeps_pace_with_our_version_is_no_site(repo):
    def habit(now):
        text = f"SPEC_VERSION={Version(now.version).base_version}\nSDK_VERSION={now.version}\n"
        return manifest(now) | {"scripts/generate.sh": text}

    make_history(repo, habit, ("1.1.0", "1.2.0", "1.3.0"), then="1.3.0")
    repo.release("init")
    repo.release("bump", "1.3.1")
    assert_files(repo, {"scripts/generate.sh": "SPEC_VERSION=1.3.0\nSDK_VERSION=1.3.1\n"})


def test_copies_are_learned_where_tags_state_the_version(repo):
    def habit(now):
        dynamic = '[project]\nname = "demo"\ndynamic = ["version"]\n[tool.setuptools_scm]\n'
        return {"pyproject.toml": dynamic, "docs/hooks.md": f"repos:\n  - repo: demo\n    rev: {now.last}\n"}

    now = make_history(repo, habit)
    repo.release("init")
    repo.release("bump", "minor")
    assert settings(repo)["from-tags"]
    assert_files(repo, habit(replace(now, releases=("1.3.0",))))


def test_a_date_is_set_by_the_release_alone(repo):
    make_history(repo, dates)
    repo.release("init")
    project = Project.open(repo.path)
    day, later = datetime.date(2031, 5, 6), datetime.date(2031, 6, 7)

    release = bump.write_commit(project.repo, bump.plan_commit(project, "HEAD", "1.2.1", date=day))

    assert "date-released: '2031-05-06'" in repo.git("show", f"{release}:CITATION.cff")
    assert bump.plan_commit(project, release, "1.2.1", date=later).edits == ()
    onwards = bump.plan_commit(project, release, "1.3.0", date=later, development=True)
    assert [edit.path for edit in onwards.edits] == ["pyproject.toml"]


def test_a_version_that_was_set_ahead_still_gets_its_release_sites_and_date(repo):
    now = make_history(repo, dates, then="1.3.0")
    assert repo.release("init", "--json").json["stale"] == []
    repo.release("bump", "1.3.0")
    assert_files(repo, dates(Moment("1.3.0", (*now.releases, "1.3.0"), TODAY)))


def test_a_site_that_a_release_missed_is_stale(repo):
    make_history(repo, documents)
    repo.release("init")
    repo.commit("Release 1.2.1", {"pyproject.toml": manifest(Moment("1.2.1", (), TODAY))["pyproject.toml"]})
    repo.git("tag", "v1.2.1")
    assert "README.md:3  1.2.0" in repo.release("bump", "--check", code=1).out


def test_a_flag_alone_can_say_that_a_final_number_is_in_development(repo):
    now = make_history(repo, final_number_and_a_flag)
    assert repo.release("init", "--json").json["stale"] == []
    project = Project.open(repo.path)

    release = bump.write_commit(project.repo, bump.plan_commit(project, "HEAD", "1.2.1"))
    onwards = bump.write_commit(project.repo, bump.plan_commit(project, release, "1.3.0", development=True))

    for commit, version in ((release, "1.2.1"), (onwards, "1.3.0.dev0")):
        expected = final_number_and_a_flag(replace(now, version=version))["demo/__init__.py"]
        assert repo.git("show", f"{commit}:demo/__init__.py") == expected.strip()


def test_two_numbers_that_outlast_a_patch_are_not_the_whole_version(repo):
    def habit(now):
        return manifest(now) | {"check.py": f'ERROR = "Demo {".".join(now.version.split(".")[:2])}+ needs more"\n'}

    make_history(repo, habit, ("1.1", "1.1.1", "1.2", "1.3"), then="1.3.1.dev0")
    repo.release("init")
    repo.release("bump", "1.3.1")
    assert repo.git("diff", "--name-only") == "pyproject.toml"
