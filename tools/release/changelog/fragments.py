"""A project's towncrier settings and news fragments, read from a commit without running anything."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch

import msgspec

from .. import templates
from ..errors import ReleaseError
from ..git import objects
from ..git.repo import Repo
from ..settings import parse_toml
from ..templates import Values
from . import documents, sections
from .documents import Document
from .options import Towncrier
from .sections import Section

_DEFAULT_TYPES = ("feature", "bugfix", "doc", "removal", "misc")
_NEVER_FRAGMENTS = (".gitignore", ".gitkeep", ".keep", "readme", "readme.md", "readme.rst")


class _Type(msgspec.Struct):
    directory: str | None = None
    name: str = ""


class _Subfolder(msgspec.Struct):
    path: str


class Config(msgspec.Struct):
    """The keys of `[tool.towncrier]` that say where things are. towncrier itself reads the others."""

    package: str = ""
    package_dir: str = "."
    directory: str | None = None
    filename: str = "NEWS.rst"
    single_file: bool = True
    template: str = ""
    name: str = ""
    title_format: str | bool = ""
    start_string: str = ""
    ignore: tuple[str, ...] = ()
    section: tuple[_Subfolder, ...] = ()
    type: tuple[_Type, ...] = ()
    fragment: dict[str, object] = {}


@dataclass(frozen=True)
class Setup:
    """One run of towncrier in one commit. Its paths start at the repository's top."""

    run: Towncrier
    config: Config
    project_name: str
    """What pyproject.toml calls the project, which towncrier falls back on."""

    @property
    def base(self) -> str:
        return posixpath.dirname(self.run.config) if self.run.dir is None else self.run.dir

    @property
    def package(self) -> str:
        return self.config.package or self.project_name

    @property
    def name(self) -> str:
        """The name in the title. Left to itself, towncrier would import the package to find it."""
        if self.run.name is not None:
            return self.run.name
        return self.config.name or (self.package if self.project_name else self.package.title())

    def path(self, *parts: str) -> str:
        path = posixpath.normpath(posixpath.join(self.base, *parts))
        if path.startswith(("/", "../")) or path == "..":
            raise ReleaseError(f"{self.run.config} points towncrier at {path}, outside the repository. Correct it.")
        return path

    def folders(self) -> list[str]:
        config = self.config
        subfolders = [section.path for section in config.section] or [""]
        if config.directory is not None:
            return [self.path(config.directory, subfolder) for subfolder in subfolders]
        return [self.path(config.package_dir, self.package, subfolder, "newsfragments") for subfolder in subfolders]

    def fragments(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that towncrier takes for fragments."""
        config = self.config
        declared = [kind.directory or kind.name.lower() for kind in config.type]
        types = set(declared or config.fragment or _DEFAULT_TYPES)
        ignored = (*_NEVER_FRAGMENTS, posixpath.basename(config.template), *config.ignore)
        folders = self.folders()
        found = []
        for path in paths:
            folder, name = posixpath.split(path)
            if (folder or ".") not in folders or types.isdisjoint(name.split(".")[1:]):
                continue
            if not any(fnmatch(name.lower(), pattern.lower()) for pattern in ignored):
                found.append(path)
        return sorted(found)

    @property
    def group(self) -> str | None:
        """The group whose version comes first in its titles, if not the main one."""
        found = templates.placeholders(self.run.version)
        return found[0].group if found else None

    def changelog(self, values: Values) -> str:
        """The file that towncrier writes."""
        return templates.fill(self._changelog_template(), values)

    def section(self, repo: Repo, commit: str, values: Values) -> tuple[Document, Section] | None:
        """The release's own section, if it has been written."""
        version = values.groups.get(self.group) if self.group else values.version
        document = self._written(repo, commit, values)
        if document is None or version is None:
            return None
        marker = self.config.start_string.strip().split("\n")[0] or "towncrier release notes start"
        start = next((index for index, line in enumerate(document.lines) if marker in line), 0)
        below = [section for section in sections.read(document) if section.title.line >= start]
        section = sections.naming(below, version)
        if section is not None and not section.is_open:
            return document, section
        if section is not None and section.version is not None and section.version.is_devrelease:
            return document, section
        if not self.config.single_file and "{version}" in self.config.filename:
            return document, sections.whole(document, version)
        return None

    def _changelog_template(self) -> str:
        template = templates.escape(self.path(self.config.filename))
        if self.config.single_file:
            return template
        fields = {"name": templates.escape(self.name), "version": self.run.version, "project_date": self.run.date}
        for field, value in fields.items():
            template = template.replace("{{" + field + "}}", value)
        return template

    def _written(self, repo: Repo, commit: str, values: Values) -> Document | None:
        """A release's own file may have another day's date in its name."""
        template = self._changelog_template()
        if not templates.placeholders(template):
            return documents.read(repo, commit, self.changelog(values))
        pattern = templates.pattern(template, Values(values.version, values.groups))
        path = next(filter(pattern.fullmatch, objects.list_tree(repo, commit)), None)
        return documents.read(repo, commit, path) if path else None


def read(repo: Repo, commit: str, run: Towncrier) -> Setup | None:
    """None if the commit has no towncrier settings in that file."""
    neighbour = posixpath.join(posixpath.dirname(run.config), "pyproject.toml")
    data, pyproject = objects.read_objects(repo, [f"{commit}:{run.config}", f"{commit}:{neighbour}"])
    tools = parse_toml(data or b"", run.config).get("tool")
    if not isinstance(tools, dict) or "towncrier" not in tools:
        return None
    try:
        config = msgspec.convert(tools["towncrier"], Config)
    except msgspec.ValidationError as error:
        raise ReleaseError(f"Bad setting under [tool.towncrier] in {run.config}: {error}. Correct it.") from error
    project = parse_toml(pyproject or b"", neighbour).get("project")
    name = project.get("name", "") if isinstance(project, dict) and is_found_unaided(run) else ""
    return Setup(run, config, str(name))


def require(repo: Repo, commit: str, run: Towncrier) -> Setup:
    setup = read(repo, commit, run)
    if setup is None:
        raise ReleaseError(
            f"Commit {commit[:12]} has no [tool.towncrier] in {run.config}. "
            "Correct `config` under [[changelog.towncrier]], or remove that table."
        )
    return setup


def is_found_unaided(run: Towncrier) -> bool:
    """Whether towncrier finds these settings without `--config`. Only then does it read the project's name."""
    return run.dir is None and posixpath.basename(run.config) in ("towncrier.toml", "pyproject.toml")
