"""Labels from a pull request's title and paths. None is ever taken off, since a person may have put it on."""

from collections.abc import Sequence

from .. import globs
from ..github.pulls import Pull
from ..history.kinds import classify_title, is_kind, normal_tag
from .options import PullSettings

_GITHUBS_OWN = {"enhancement": "feature"}


def missing(settings: PullSettings, pull: Pull, paths: Sequence[str], existing: Sequence[str]) -> list[str]:
    wanted = _from_title(settings, pull, existing) if settings.title_labels else []
    for label, patterns in settings.path_labels.items():
        if any(globs.selects(patterns, path) for path in paths):
            wanted.append(label)
    present = {label.name.lower() for label in pull.labels}
    return [label for label in dict.fromkeys(wanted) if label and label.lower() not in present]


def _from_title(settings: PullSettings, pull: Pull, existing: Sequence[str]) -> list[str]:
    """Anyone can write a title, so it gives only the labels of known kinds and those that the settings name."""
    chosen = {normal_tag(tag): label for tag, label in settings.kind_labels.items()}
    labels = []
    for tag in sorted(classify_title(pull.title, pull.body or "").tags):
        if tag in chosen:
            labels.append(chosen[tag])
        elif is_kind(tag):
            labels.append(_label_for(tag, pull.title, existing))
    return labels


def _label_for(kind: str, title: str, existing: Sequence[str]) -> str:
    """A kind has loose spellings, such as `security` for a fix. Such a label is used only if the title says it."""
    alike = [label for label in existing if _GITHUBS_OWN.get(label.lower(), normal_tag(label)) == kind]
    said = [label for label in alike if f"[{label.lower()}]" in title.lower() or title.startswith(label.lower())]
    usual = [label for label in alike if label.lower() in _GITHUBS_OWN or label.lower().startswith(kind[:3])]
    return next(iter([*said, *usual]), kind)
