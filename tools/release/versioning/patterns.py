"""Writing the pattern for a line: the shortest that matches it and nothing that is not ours."""

import re
from collections.abc import Collection, Iterator

from ..history.generalizing import holds_version
from .placeholders import WHOLE
from .sites import Field, Mention, Site, scan

_MAX_LINES_OF_CONTEXT = 3
_MAX_KEY = 100
_MAX_PATTERN = 500
_KEY = re.compile(r"""(?:[^\s"'(\[{,]*[A-Za-z]{2}[^\s"'(\[{,]*)(?:\[[^\]]*\])?[^A-Za-z]*[uv]?["']?v?$""")
_REST_OF_WORD = re.compile(r"""[\w.+*-]*["']?""")


def describe(mention: Mention, ours: Collection[Field], avoid: Collection[Field] = ()) -> Site | None:
    """A site for `mention`. `ours` is every field in its file that carries our version.

    The fields to `avoid` change at other times, so the pattern cannot rely on their text.
    """
    document = mention.document
    for start, end in _contexts(mention):
        if end - start > _MAX_PATTERN or any(start < field.end and field.start < end for field in avoid):
            continue
        pattern, position = "", start
        for field in sorted(ours, key=lambda field: field.start):
            if position <= field.start and field.end <= end:
                pattern += f"{document.text[position : field.start]}{field.placeholder}"
                position = field.end
        pattern = " ".join((pattern + document.text[position:end]).split())
        if not document.text[document.line_start(start) : start].strip():
            pattern = f"^{pattern}$" if pattern.lstrip("v") == "{version}" else f"^{pattern}"
        if holds_version(pattern, mention.version) and mention.kinds.intersection(WHOLE):
            # Another copy of the version is no fixed text to go by.
            continue
        site = Site(document.path, pattern, document.section(mention.start))
        only_ours = pattern.isprintable() and all(
            field in ours for found in scan(site, document) for field in found.fields
        )
        if only_ours and any(set(mention.fields) <= set(found.fields) for found in scan(site, document)):
            return site
    return None


def _contexts(mention: Mention) -> Iterator[tuple[int, int]]:
    """Ever wider spans: from the key, from the start of the line, the whole line, then with its neighbours."""
    document = mention.document
    start = document.line_start(mention.start)
    rest = _REST_OF_WORD.match(document.text, mention.fields[-1].end)
    end = rest.end() if rest else mention.fields[-1].end
    key = _KEY.search(mention.before, max(len(mention.before) - _MAX_KEY, 0))
    # A bare `version` says too little once something else on the line could say more.
    if key and len(mention.fields) < 3 and not (key[0].startswith("version") and len(mention.before) < 60):
        yield start + key.start(), end
    if mention.before.strip() or not document.text[:start].strip():
        yield start, end
    first, last = start, document.line_end(end)
    for _ in range(_MAX_LINES_OF_CONTEXT):
        first = document.line_start(max(first - 1, 0))
        yield first, end
        yield start, last
        last = document.line_end(min(last + 1, len(document.text)))
    yield first, last
