"""Learning `branch`, `from-trunk` and `forward-merge` from where the last releases came from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from ... import templates
from ...history import branch_names, messages
from ...history.past_releases import Learned, listed
from ...history.release_branches import kind_of
from ...history.releases import series_of
from ...project import Project
from ...settings import ReleaseKind
from ...templates import Values
from .origins import Origin

_CITED = 4


def learn_branch(project: Project, origins: Sequence[Origin]) -> Iterator[Learned]:
    """Of the names that the newest series has used, the one that most releases have. `origins` are newest first."""
    support: defaultdict[str, list[tuple[Origin, str]]] = defaultdict(list)
    for origin in origins:
        for branch in origin.branches:
            support[branch.template].append((origin, branch.name))
    believed = [template for template in support if _is_believable(template, support[template])]
    if not believed:
        yield from _learn_from_next_series(project, origins)
        return

    def newest_series(template: str) -> tuple[int, int, int]:
        return max(series_of(origin.release.version) for origin, _ in support[template])

    def rank(template: str) -> tuple[object, ...]:
        # `release/{series}.0` fits every X.Y.0 that has a branch of its own, and so says less than any other.
        return newest_series(template), len(support[template]), "{series}.0" not in template

    template = max(believed, key=rank)
    cited = support[template][:_CITED]
    names = ", ".join(dict.fromkeys(name for _, name in cited))
    yield Learned(("branch",), template, f"{_are([origin for origin, _ in cited])} on {names}.")


def learn_from_trunk(project: Project, origins: Sequence[Origin]) -> Iterator[Learned]:
    by_kind = {kind: [o for o in origins if kind_of(o.release.version) == kind] for kind in get_args(ReleaseKind)}
    habit = {kind: _mostly_from_trunk(found) for kind, found in by_kind.items() if found}
    # A kind that has not been seen goes with the next stage of a release.
    habit.setdefault("minor", habit.get("patch") or habit.get("rc", False))
    habit.setdefault("patch", habit["minor"] and not any(origin.branches for origin in origins))
    for kind, later in (("rc", "minor"), ("beta", "rc"), ("alpha", "beta")):
        habit[kind] = habit[later] or habit.get(kind, False)
    # `stable` gets each series only with its first patch, so until then it would seem to have none.
    if any(branch_names.is_long_lived(branch.name) for origin in origins[:1] for branch in origin.branches):
        habit["patch"] = False
    kinds = [kind for kind in by_kind if habit[kind]]
    cited = [origin for origin in origins if origin.from_trunk and kind_of(origin.release.version) in kinds]
    if cited:
        yield Learned(("from-trunk",), kinds, f"{_are(cited[:_CITED])} from {project.trunk.name} itself.")


def learn_forward_merge(project: Project, origins: Sequence[Origin]) -> Iterator[Learned]:
    elsewhere = [origin for origin in origins if not origin.from_trunk][:_CITED]
    merged = [origin for origin in elsewhere if origin.merge]
    if not merged or len(merged) * 2 < len(elsewhere):
        return
    reviewed = [origin for origin in merged if origin.merge and messages.pull_request(origin.merge)]
    by_pull_request = len(reviewed) * 2 > len(merged) and project.forge is not None
    how = " by pull request" if by_pull_request else ""
    evidence = f"{_are(merged)} merged into {project.trunk.name}{how}."
    yield Learned(("ship", "forward-merge"), "pull-request" if by_pull_request else "push", evidence)


def _learn_from_next_series(project: Project, origins: Sequence[Origin]) -> Iterator[Learned]:
    """Where the branches of past releases have been deleted, the one that waits for the next shows their name."""
    elsewhere = [origin for origin in origins[:_CITED] if not origin.from_trunk]
    if not elsewhere:
        return
    last = max(origin.release.version for origin in origins)
    for step in ("{major}.{minor}.{patch+1}", "{major}.{minor+1}.0", "{major+1}.0.0"):
        upcoming = Values(templates.fill(step, Values(str(last))))
        for name in project.branch_names():
            usual = [found for found in branch_names.templates_for(name, upcoming) if branch_names.is_usual(found)]
            fitting = [found for found in usual if branch_names.names_series(found)]
            per_version = [found for found in fitting if branch_names.is_per_version(found)]
            if fitting:
                evidence = f"{_are(elsewhere)} on no branch that is left, and {name} waits for its release."
                yield Learned(("branch",), (per_version or fitting)[0], evidence)
                return


def _is_believable(template: str, support: list[tuple[Origin, str]]) -> bool:
    """A name such as `merge-1.2.3-into-main` holds a release by chance, unless the project does that every time."""
    if branch_names.is_usual(template) or branch_names.is_long_lived(template):
        return True
    if re.search(r"\d\.\d", template):
        return False
    names = {name for _, name in support}
    return len(names) > 1 or (len(support) > 1 and not branch_names.is_per_version(template))


def _mostly_from_trunk(origins: Sequence[Origin]) -> bool:
    recent = [origin.from_trunk for origin in origins[:_CITED]]
    return recent[0] or sum(recent) * 2 > len(recent)


def _are(origins: Sequence[Origin]) -> str:
    return f"{listed([origin.release for origin in origins])} {'is' if len(origins) == 1 else 'are'}"
