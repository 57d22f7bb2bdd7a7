"""The release commits that earlier runs left on the branch, and whether they can be made again over later fixes."""

from dataclasses import dataclass

from packaging.version import Version

from ... import templates
from ...git import diffs, journal, objects
from ...git.merge import merge_trees
from ...git.objects import Commit
from ...history import messages
from ...history.releases import releases
from ...project import Project
from ...templates import Values

_MAX_COMMITS_SINCE = 200


@dataclass(frozen=True)
class EarlierCommits:
    project: Project
    version: Version
    tip: Commit
    commits: tuple[Commit, ...]
    """Those with the release commit's title, oldest first."""

    @property
    def are_outdated(self) -> bool:
        """Whether anything has changed since the last of them."""
        return bool(self.commits) and self.commits[-1].tree != self.tip.tree

    def undone(self) -> str | None:
        """The tip's tree without them. None unless all that they hold was generated, and nobody has edited it since."""
        repo = self.project.repo
        # A commit that was amended, squashed or made elsewhere may hold somebody's own work.
        generated = {
            entry.move.new for entry in journal.entries(repo) if entry.action == journal_action(self.version, "bump")
        }
        present = objects.list_tree(repo, self.tip.sha)
        tree = self.tip.tree
        for commit in reversed(self.commits):
            added = [change.new for change in diffs.changed_files(repo, commit) if change.old is None]
            if commit.sha not in generated or any(path not in present for path in added):
                return None
            before = objects.read_commit(repo, commit.parents[0])
            merged = merge_trees(repo, base=commit.tree, ours=tree, theirs=before.tree)
            if not merged.clean:
                return None
            tree = merged.tree
        return tree


def journal_action(version: Version, step: str) -> str:
    """What the journal calls a step that moves the branch."""
    return f"ship {version}: {step}"


def find(project: Project, version: Version, tip: Commit) -> EarlierCommits:
    lower = [release.commit for release in releases(project) if release.version < version]
    title = project.settings.general.commit_message.strip().partition("\n")[0]
    wanted = templates.pattern(title, Values(str(version)))
    since = objects.log(project.repo, tip.sha, exclude=lower, limit=_MAX_COMMITS_SINCE)
    made = [commit for commit in since if len(commit.parents) == 1 and wanted.fullmatch(messages.title(commit))]
    return EarlierCommits(project, version, tip, tuple(made))
