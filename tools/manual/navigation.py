"""The site's navigation, read from the manual's index so that there is one list of pages."""

from itertools import pairwise

from markdown_it import MarkdownIt


def sections(index: str) -> dict[str, list[str]]:
    """Each heading of the index, with the pages that it links to."""
    found: dict[str, list[str]] = {}
    tokens = MarkdownIt("commonmark").enable("table").parse(index)
    for opening, token in pairwise(tokens):
        if opening.type == "heading_open" and opening.tag == "h2":
            pages = found[token.content] = []
        elif found and opening.type == "td_open":
            pages += [str(child.attrs["href"]) for child in token.children or () if child.type == "link_open"]
    return found
