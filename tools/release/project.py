"""A repository together with its settings: what every feature is handed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from . import settings, templates
from .errors import ReleaseError
from .git import index, refs, remotes
from .git.repo import GitError, Repo
from .github.forge import Forge, discover
from .settings import Settings
from .templates import Values

if TYPE_CHECKING:
    from .github.client import GitHub

_VERSION_TAG = re.compile(r"refs/tags/(v?)([0-9]+(?:\.[0-9]+)+)")


@dataclass(frozen=True)
class Branch:
    name: str
    tip: str


@dataclass(frozen=True)
class Project:
    repo: Repo
    settings: Settings
    trunk_option: str | None = None
    seen_on_remote: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """The tips of some branches as the remote gave them just now. They outrank the last fetch."""

    @classmethod
    def open(cls, folder: Path, trunk: str | None = None) -> Self:
        repo = Repo.open(folder)
        loaded = settings.load(repo.root, partial(index.read_left_out, repo))
        _check_templates(loaded)
        return cls(repo, loaded, trunk)

    @cached_property
    def remote(self) -> str | None:
        """The remote that releases go to: the setting, else `origin`, else the only one."""
        names = remotes.names(self.repo)
        if (chosen := self.settings.general.remote) is not None:
            if chosen not in names:
                raise ReleaseError(f"{self.settings.source} names the remote {chosen!r}, which this clone lacks.")
            return chosen
        return "origin" if "origin" in names else names[0] if len(names) == 1 else None

    @cached_property
    def forge(self) -> Forge | None:
        """Where the project lives on GitHub, found offline. The environment's GITHUB_REPOSITORY outranks the remote."""
        return discover(self.repo.root, remotes.url(self.repo, self.remote) if self.remote else None)

    @cached_property
    def github(self) -> "GitHub | None":
        """The client for `forge`. With none, a step that needs GitHub is skipped."""
        if self.forge is None:
            return None
        from .github import client, tokens

        return client.GitHub(self.forge, tokens.find(self.forge, self.repo.root))

    @cached_property
    def trunk(self) -> Branch:
        if (chosen := self.trunk_option or self.settings.general.trunk) is not None:
            names = [chosen, chosen.removeprefix(f"{self.remote}/")]
        else:
            default = remotes.default_branch(self.repo, self.remote) if self.remote else None
            names = [default, "main", "master"] if default else ["main", "master"]
        for name in names:
            if tip := self._newest_tip(name):
                return Branch(name, tip)
        tried = " or ".join(dict.fromkeys(names))
        raise ReleaseError(f"Cannot find the trunk: there is no branch {tried}. Name it with --trunk.")

    def with_latest_trunk(self, tell: Callable[[str], None]) -> Self:
        """The project with the trunk as the remote has it now, for a release to start from. No ref moves."""
        if self.remote is None:
            return self
        trunk = self.trunk
        ref = f"refs/heads/{trunk.name}"
        try:
            tip = remotes.listing(self.repo, self.remote, ref).get(ref)
            if tip and not self.repo.find(tip):
                remotes.fetch(self.repo, self.remote, tip)
        except GitError:
            tell(f"warning: Cannot read the remote {self.remote}, so {trunk.name} is taken as this clone has it.")
            return self
        if tip is None or self.repo.is_ancestor(tip, trunk.tip):
            return self
        tell(f"warning: {trunk.name} has newer commits on {self.remote}, so this starts from there ({tip:.9}).")
        return replace(self, seen_on_remote={**self.seen_on_remote, trunk.name: tip})

    def with_settings(self, loaded: Settings) -> Self:
        """The project under other settings, with its trunk to be read again. It keeps its remote and its GitHub."""
        _check_templates(loaded)
        project = replace(self, settings=loaded)
        vars(project).update(remote=self.remote, forge=self.forge, github=self.github)
        return project

    def tips(self, branch: str) -> tuple[str | None, str | None]:
        """Where `branch` is here, and where it was on the remote at the last fetch."""
        local, tracking = f"refs/heads/{branch}", f"refs/remotes/{self.remote}/{branch}"
        found = refs.listing(self.repo, local, tracking)
        return found.get(local), self.seen_on_remote.get(branch, found.get(tracking))

    def branch_names(self) -> list[str]:
        """The branches here and on the remote."""
        prefixes = ("refs/heads/", f"refs/remotes/{self.remote}/")
        found = refs.listing(self.repo, *prefixes)
        names = {ref.removeprefix(prefix) for ref in found for prefix in prefixes if ref.startswith(prefix)}
        return sorted((names | self.seen_on_remote.keys()) - {"HEAD"})

    def release_tip(self, branch: str) -> str | None:
        """Where work on a release branch goes on from: here, unless the remote's tip is a fast-forward."""
        return self.tip_to_build_on(*self.tips(branch))

    def tip_to_build_on(self, local: str | None, remote: str | None) -> str | None:
        return remote if local and remote and self.repo.is_ancestor(local, remote) else local or remote

    def _newest_tip(self, branch: str) -> str | None:
        """The local tip if it holds all that the remote's does, else the remote's: that is what has landed."""
        local, remote = self.tips(branch)
        if local and remote and local != remote:
            return local if self.repo.is_ancestor(remote, local) else remote
        return local or remote

    @cached_property
    def tag_prefix(self) -> str:
        """The setting, else `v`, unless the highest version among the tags is written without one."""
        if (chosen := self.settings.general.tag_prefix) is not None:
            return chosen
        tags = (_VERSION_TAG.fullmatch(name) for name in refs.listing(self.repo, "refs/tags"))
        return max(((tuple(map(int, tag[2].split("."))), tag[1]) for tag in tags if tag), default=((), "v"))[1]

    @property
    def branch_template(self) -> str:
        general = self.settings.general
        return general.branch or templates.escape(general.branch_prefix) + "{version}"

    @property
    def tag_template(self) -> str:
        return self.settings.general.tag or templates.escape(self.tag_prefix) + "{version}"

    def release_tag(self, version: object) -> str:
        return templates.fill(self.tag_template, Values(str(version)))

    def release_message(self, values: Values) -> str:
        """The message of the commit that makes a release, or sets a version."""
        return templates.fill(self.settings.general.commit_message, values)


def _check_templates(loaded: Settings) -> None:
    """Every command names branches or tags, so none starts with a template that makes no sense."""
    general = loaded.general
    versions = loaded.tables.get("version")
    groups = versions.get("groups") if isinstance(versions, dict) else None
    names = groups if isinstance(groups, dict) else ()
    given = {
        "branch": general.branch,
        "tag": general.tag,
        "commit-message": general.commit_message,
        "tag-message": general.tag_message,
    }
    for key, template in given.items():
        if template is not None and (not template.strip() or "\0" in template):
            raise ReleaseError(f"`{key}` in {loaded.source} is empty, or has a NUL character. Correct or remove it.")
    templates.check(general.commit_message, "commit-message", groups=names)
    templates.check(general.tag_message, "tag-message", groups=names)
    templates.check(general.branch or "", "branch", allowed=templates.VERSION_PARTS, groups=names)
    templates.check(general.tag or "", "tag", allowed=templates.VERSION_PARTS)
    if general.tag is not None and not templates.placeholders(general.tag):
        raise ReleaseError(f"`tag` in {loaded.source} is {general.tag!r} for every release. Put {{version}} in it.")
    if general.tag is not None and general.tag_prefix is not None:
        raise ReleaseError(f"{loaded.source} has both `tag` and `tag-prefix`. Keep one.")
    if general.branch is not None and general.branch_prefix != settings.General().branch_prefix:
        raise ReleaseError(f"{loaded.source} has both `branch` and `branch-prefix`. Keep one.")
