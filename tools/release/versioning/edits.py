"""Writing versions into their sites, in memory, and checking that each reads back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import UNSET

from ..errors import ReleaseError
from . import content_hashes, lines, numbers
from .declarations import package_name
from .documents import Document
from .drift import Sites, stated_by
from .locks import own_packages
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


def edits(assignments: Sequence[Assignment], locks: Sequence[Document] = ()) -> tuple[Edit, ...]:
    spans: defaultdict[Document, dict[tuple[int, int], str]] = defaultdict(dict)
    for document, field, new in _replacements(assignments):
        spans[document][field.start, field.end] = new
    edited = {document: document.replaced(new) for document, new in spans.items()}
    for sites, target in assignments:
        _require_read_back(sites, target, edited)
        _require_room(sites, target, edited)
    _renew_hashes(locks, edited)
    return tuple(Edit(old.path, old.data, new.data) for old, new in edited.items() if new != old)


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
    return field.kind in ("version", "normalized") and same_numbers and field.holds(target)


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


def _require_room(sites: Sites, target: Target, edited: dict[Document, Document]) -> None:
    """A version that is kept in parts needs a part for whatever it has beyond three numbers."""
    always = {site: found for site, found in sites.items() if site.when is UNSET and found}
    kinds = {kind for found in always.values() for kind in found[0].kinds}
    if kinds.intersection(WHOLE) or not kinds >= {"major", "minor"}:
        return
    after = {site: site.find(edited.get(found[0].document, found[0].document)) for site, found in always.items()}
    written = stated_by(after)
    is_flagged = target.development and numbers.same(written, f"{target.version}.dev0")
    if not numbers.same(written, target.version) and not is_flagged:
        raise ReleaseError(
            f"The version is kept only as numbers, which cannot hold {target.version}. Name a final version."
        )


def _renew_hashes(locks: Sequence[Document], edited: dict[Document, Document]) -> None:
    for lock in locks:
        for old in [document for document in edited if document.path == _manifest_of(lock)]:
            if not _pins_on_others(lock, old, edited[old]):
                current = edited.get(lock, lock)
                edited[lock] = content_hashes.renewed(current, old, edited[old]) or current


def outdated_locks(locks: Sequence[Document], made: Sequence[Edit]) -> Iterator[str]:
    """A warning for each lock file that only its own tool can bring up to date."""
    for lock in locks:
        for edit in (edit for edit in made if edit.path == _manifest_of(lock)):
            old, new = Document(edit.path, edit.old), Document(edit.path, edit.new)
            if others := _pins_on_others(lock, old, new):
                yield f"The pin on {', '.join(others)} changes, so {lock.path} has to be resolved again by its tool."
            elif content_hashes.renewed(lock, old, new) is None:
                yield f"The content hash in {lock.path} did not match {edit.path}, and is left for its tool to renew."


def _manifest_of(lock: Document) -> str:
    name = "Cargo.toml" if lock.name == "Cargo.lock" else "pyproject.toml"
    return lock.path.removesuffix(lock.name) + name


def _pins_on_others(lock: Document, old: Document, new: Document) -> list[str]:
    """The packages whose pins change, and that the lock file takes from an index."""
    before = {(lines.pin(token), token.version) for token in lines.tokens(old, ())}
    after = {(lines.pin(token), token.version) for token in lines.tokens(new, ())}
    own = {lines.canonical(package.name) for package in own_packages(lock)} | {lines.canonical(package_name(old) or "")}
    return sorted({pin.package for pin, _ in after - before if pin and pin.package not in own})
