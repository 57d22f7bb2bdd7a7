"""Learning `commit-message` and `tag-message` from the last releases' own."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ... import templates
from ...git import objects, tags
from ...git.objects import Commit
from ...git.repo import Repo
from ...history import messages
from ...history.generalizing import Sample, generalize, holds_version
from ...history.past_releases import Learned, PastRelease, listed
from ...templates import Values

_BRANCH_LABEL = re.compile(r"^\[[^\]]*\d\.[\dxX][^\]]*\] *")
_ANOTHER_NUMBER = re.compile(r"\d+\.\d+|#\d+")


def learn_messages(repo: Repo, past: Mapping[PastRelease, Values]) -> Iterator[Learned]:
    titles = {release: title_of(repo, release.commit, past[release]) for release in past if release.commit}
    yield from learn_text(("commit-message",), titles, past, "The release commit")
    annotations = {release: text for release in past if (text := tags.message(repo, release.tag))}
    yield from learn_text(("tag-message",), annotations, past, "The tag")


def learn_text(
    key: tuple[str, ...], texts: Mapping[PastRelease, str], values: Mapping[PastRelease, Values], what: str
) -> Iterator[Learned]:
    """A wording is a habit if it has the version in it, or if it was used more than once."""
    samples = {release: Sample(text, values[release]) for release, text in texts.items() if text.strip()}
    found = generalize(list(samples.values()))
    if found is None or _ANOTHER_NUMBER.search(found.template):
        return
    cited = [release for release, sample in samples.items() if sample in found.samples]
    if len(cited) > 1 or (templates.placeholders(found.template) and len(samples) < 3):
        yield Learned(key, found.template, f"{what} said this for {listed(cited)}.")


def title_of(repo: Repo, commit: Commit, values: Values) -> str:
    """What the maintainer wrote, without what a merge or a backport added to it."""
    inside: Sequence[Commit] = objects.merged_by(repo, commit)
    named = [inner for inner in inside if holds_version(inner.subject, values.version or "")]
    written = next((inner for inner in named if len(inner.parents) == 1), commit)
    return _BRANCH_LABEL.sub("", messages.title(written))
