"""Writing versions into their sites, in memory, and checking that each reads back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import ReleaseError
from . import numbers
from .documents import Document
from .drift import Sites
from .placeholders import WHOLE, Target
from .sites import Field, Mention

Assignment = tuple[Sites, Target]
"""The sites of one version, and what they are to hold."""


@dataclass(frozen=True)
class Change:
    path: str
    line: int
    old: str
    new: str


@dataclass(frozen=True)
class Edit:
    path: str
    old: bytes
    new: bytes


def changes(assignments: Sequence[Assignment]) -> tuple[Change, ...]:
    found = {}
    for document, field, new in _replacements(assignments):
        found[document.path, field.start] = Change(document.path, document.line_number(field.start), field.found, new)
    return tuple(found.values())


def edits(assignments: Sequence[Assignment]) -> tuple[Edit, ...]:
    spans: defaultdict[Document, dict[tuple[int, int], str]] = defaultdict(dict)
    for document, field, new in _replacements(assignments):
        spans[document][field.start, field.end] = new
    edited = {document: document.replaced(new) for document, new in spans.items()}
    for sites, target in assignments:
        _require_read_back(sites, target, edited)
        _require_room(sites, target)
    return tuple(Edit(old.path, old.data, new.data) for old, new in edited.items())


def _replacements(assignments: Sequence[Assignment]) -> Iterator[tuple[Document, Field, str]]:
    for sites, target in assignments:
        for mention in _due(sites, target):
            for field in mention.fields:
                new = field.spelled(target)
                if new != field.found and not _is_respelling(field, new, target):
                    yield mention.document, field, new


def _due(sites: Sites, target: Target) -> list[Mention]:
    return [mention for site, found in sites.items() if site.takes(target) for mention in found]


def _is_respelling(field: Field, new: str, target: Target) -> bool:
    """Whether only the way of writing it would change, as from `1.0-rc.1` to `1.0rc1`."""
    same_numbers = field.found.removesuffix(numbers.suffix(field.found)) == new.removesuffix(numbers.suffix(new))
    return field.kind == "version" and same_numbers and field.holds(target)


def _require_read_back(sites: Sites, target: Target, edited: dict[Document, Document]) -> None:
    for site, before in sites.items():
        if not before or not site.takes(target) or before[0].document not in edited:
            continue
        after = site.find(edited[before[0].document])
        if len(after) != len(before) or not all(mention.holds(target) for mention in after):
            raise ReleaseError(
                f"With {target.version} written in {site.path}, `{site.pattern}` would not read it back. Nothing was "
                "changed. Choose a plainer version, or correct the sites of that file so that they don't overlap."
            )


def _require_room(sites: Sites, target: Target) -> None:
    """Some site has to hold whatever the version has beyond three numbers."""
    kinds = {kind for mention in _due(sites, target) for kind in mention.kinds}
    if not kinds & set(numbers.PARTS) or kinds & {*WHOLE, "suffix"}:
        return
    version = numbers.order(target.version)
    plain = "{}.{}.{}".format(*numbers.numbers(target.version))
    if version.pre and "phase" in kinds:
        plain += f"{version.pre[0]}{version.pre[1]}"
    if version.dev is not None and kinds & {"phase", "released"}:
        plain += f".dev{version.dev}"
    if not numbers.same(target.version, plain):
        raise ReleaseError(
            f"The version is kept only as numbers, which cannot hold {target.version}. Name a final version."
        )
