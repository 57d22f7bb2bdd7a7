"""The `[changelog]` settings that a project's last releases support. Nothing from the repository is run."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from ... import templates
from ...history.past_releases import Learned, PastRelease, listed
from ...project import Project
from ...settings import Table
from ...templates import Values
from .. import sections, wording
from ..options import File
from . import candidates, files, towncrier_runs
from .evidence import Evidence
from .files import History


def learn(
    project: Project,
    past: Sequence[PastRelease],
    head: str,
    *,
    values_of: Callable[[PastRelease], Values] = lambda release: release.values,
) -> list[Learned]:
    """`past` comes newest first. `values_of` adds the groups' versions, which some headings show."""
    evidence = Evidence(project, past, head, values_of)
    runs = list(towncrier_runs.learn(evidence))
    built = {setup.path(setup.config.filename) for setup, _ in runs}
    histories = list(_histories(evidence, built))

    claimed: dict[str, tuple[File, str]] = {}
    for history in histories:
        learned = files.learn(evidence, history)
        if learned is not None:
            claimed.setdefault(_real_path(history), learned)

    found = []
    if runs:
        found.append(_tables("towncrier", [(setup.run, sentence) for setup, sentence in runs]))
    if claimed:
        found.append(_tables("files", list(claimed.values())))
    return found or _notes(evidence, histories)


def _histories(evidence: Evidence, built: set[str]) -> Iterator[History]:
    """A changelog follows the main version, or else that of the first group for which it has sections."""
    for path in candidates.paths(evidence):
        if any(templates.pattern(path).fullmatch(other) for other in built):
            continue
        history = files.history(evidence, File(path))
        for group in evidence.groups if not history.edits else ():
            of_group = files.history(evidence, File(path, group))
            if of_group.edits:
                history = of_group
                break
        if _real_path(history) not in built and _is_ours(evidence, history) and not _is_version_file(history):
            yield history


def _is_version_file(history: History) -> bool:
    """A file that says only `1.2.0.dev` reads like an open section, which the release finishes as `1.2.0`."""
    if history.current is None:
        return False
    written = [line.strip() for line in history.current.lines if line.strip() and not line.startswith("# ")]
    return len(written) == 1 and wording.parse(written[0]) is not None


def _is_ours(evidence: Evidence, history: History) -> bool:
    """Below the top, a changelog may be that of something else. The project's own has its releases."""
    if history.edits or "/" not in history.file.path or not evidence.past:
        return True
    found = sections.read(history.current) if history.current else ()
    return sections.naming(found, str(evidence.past[0].version)) is not None


def _real_path(history: History) -> str:
    """A changelog may be known by several names, through links or through templates."""
    if history.current is not None:
        return history.current.path
    return history.edits[0].after.path if history.edits else history.file.path


def _tables(key: str, learned: Sequence[tuple[Table, str]]) -> Learned:
    tables = [_changed_keys(table) for table, _ in learned]
    return Learned(("changelog", key), tables, " ".join(sentence for _, sentence in learned))


def _changed_keys(table: Table) -> dict[str, object]:
    keys = {}
    for field in msgspec.structs.fields(table):
        value = getattr(table, field.name)
        if value != field.default:
            keys[field.encode_name] = value
    return keys


def _notes(evidence: Evidence, histories: Sequence[History]) -> list[Learned]:
    """A changelog that is written by hand still has the release notes."""
    usable = []
    for history in histories:
        is_recent = any(edit.release in evidence.past[:2] for edit in history.edits)
        if is_recent and history.file.group is None and candidates.is_named_as_changelog(history.file.path):
            usable.append(history)
    if not usable:
        return []
    best = max(usable, key=lambda history: len(history.edits))
    releases = listed([edit.release for edit in best.edits])
    sentence = f"{best.file.path} has sections for {releases}. They were written by hand, so a release adds none."
    return [Learned(("changelog", "notes"), best.file.path, sentence)]
