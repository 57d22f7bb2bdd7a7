"""The manual's pages, read as GitHub renders them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

from tests.support.repos import ROOT

SHELLS = ("console", "sh", "bash", "")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    """Where its text starts on the page."""


@dataclass
class Command:
    text: str
    shown: str = ""
    """The output that the page shows under it."""


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text(encoding="utf-8"))

    def _inline(self, *kinds):
        return [child for token in self._tokens for child in token.children or () if child.type in kinds]

    def blocks(self, *languages):
        """All of its blocks of code, or those in some languages."""
        found = [
            Block(token.info.strip(), token.content, token.map[0] + 2)
            for token in self._tokens
            if token.type in ("fence", "code_block")
        ]
        return [block for block in found if not languages or block.language in languages]

    def commands(self):
        """Each line of a shell block, or each after a `$` prompt in a console block."""
        found = []
        for block in self.blocks(*SHELLS):
            for line in block.text.replace("\\\n", "").splitlines():
                if block.language == "console" and not line.startswith("$ "):
                    found[-1].shown += f"{line}\n"
                elif line.strip() and not line.startswith("#"):
                    found.append(Command(line.removeprefix("$ ")))
        return found

    def spans(self):
        """The code within its sentences and tables."""
        return [token.content for token in self._inline("code_inline")]

    def links(self):
        return [token.attrs.get("href") or token.attrs["src"] for token in self._inline("link_open", "image")]

    def anchors(self):
        seen = Counter()
        for opening, heading in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                title = "".join(child.content for child in heading.children)
                slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
                yield f"{slug}-{seen[slug]}" if seen[slug] else slug
                seen[slug] += 1


PAGES = [
    Page(path)
    for pattern in ("README.md", "CONTRIBUTING.md", "packages/*/README.md", "docs/**/*.md")
    for path in sorted(ROOT.glob(pattern))
]


def having(*languages):
    return [page for page in PAGES if page.blocks(*languages)]
