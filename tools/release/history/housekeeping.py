"""Titles that only make a release or start the next version, such as `Bump acme to 1.2.0, update changelog`.

Projects word these in too many ways to list. But the words come from a small set, and any other word, such as a
dependency's name, shows that the commit does something else.
"""

import re
from collections.abc import Collection

from ..git import objects
from ..git.objects import Commit
from ..project import Project
from ..text import decode
from .kinds import classify

_NAME = re.compile(r"""^\s*name\s*=\s*["']?([\w.-]+)""", re.MULTILINE)
_VERSION = re.compile(r"(?<![\w.])(?:v\.?)?\d+(?:\.(?:\d+|x))+[\w.+/-]*")
_ASIDE = re.compile(r"\[(?:skip ci|ci skip|maven-release-plugin|release/[^\]]*)\]")
_OLD_WORDING = "bump prepare release version to for from main master"
_VERBS = (
    "bump bumped bumping bumpversion uprev increment prepare prepared preparing preparation prep start starting begin "
    "open back next post designate cut tag publish"
)
_NOUNS = "release released releasing prerelease version versions development dev"
_CHANGELOG = "changelog changelogs notes history"
_FILLERS = (
    "update updated updating upgrade set move go finalize finalise create make mark new the a and of on in into after "
    "following pre candidate final stable patch minor major number cycle iteration work date packages chore merge "
    "branch maintenance cherry pick copy change log updates rel"
)


def is_housekeeping(commit: Commit, names: Collection[str]) -> bool:
    """`names` are what the project is called."""
    classified = classify(commit)
    text, versions = _VERSION.subn(" ", _ASIDE.sub(" ", classified.summary.lower()))
    words = set(re.findall(r"\w+", text))
    if versions and words <= set(_OLD_WORDING.split()):
        return True
    if classified.kind not in ("other", "build", "refactor", "docs"):
        return False
    own_name = {word for name in names for word in re.findall(r"[^\W_]+|\w+", name.lower())}
    verbs, nouns, changelog = (words.intersection(group.split()) for group in (_VERBS, _NOUNS, _CHANGELOG))
    rest = words - verbs - nouns - changelog - own_name - {*_OLD_WORDING.split(), *_FILLERS.split()}
    if rest - ({"add", "draft"} if changelog else set()):
        return False
    if not versions:
        return bool(verbs and nouns) or words == {"version", "packages"}
    return bool(nouns or changelog or words == {"post"} or (words & own_name and (verbs or words <= own_name)))


def project_names(project: Project, tip: str) -> list[str]:
    """What the project is called, in its manifests and on its forge."""
    return [*_declared_names(project, tip), project.forge.name if project.forge else ""]


def _declared_names(project: Project, tip: str) -> list[str]:
    """The first name that each of the packaging files at the top gives."""
    files = [f"{tip}:{path}" for path in ("pyproject.toml", "setup.cfg", "setup.py")]
    found = [_NAME.search(decode(content)) for content in objects.read_objects(project.repo, files) if content]
    return [name[1] for name in found if name]
