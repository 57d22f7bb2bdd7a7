"""Finding the line of a comment that its author says, as against one that is quoted, set as code or hidden."""

import re
import secrets
from collections.abc import Callable, Iterator

_QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|pre|code|q|samp|kbd|tt|del|s|strike)(?=[\s>/])", re.IGNORECASE)
_COMMENT_MARK = re.compile(r"<!--|-->")


def first_spoken(body: str, is_wanted: Callable[[str], bool]) -> str | None:
    """The first such line that `is_wanted`, without the spaces around it."""
    lines = re.split(r"\r\n|\r|\n", body)
    wanted = [number for number, line in enumerate(lines) if is_wanted(line.strip())]
    if not wanted:
        return None
    # Each gets a mark at its start. Those whose marks come out as plain text are the ones.
    mark = f"m{secrets.token_hex(8)}x"
    marked = list(lines)
    for number in wanted:
        marked[number] = re.sub(r"^[ \t]*", rf"\g<0>{mark}{number}x ", lines[number])
    spoken = re.search(rf"{mark}(\d+)x", " ".join(_plain_text("\n".join(marked))))
    return lines[int(spoken[1])].strip() if spoken else None


def _plain_text(markdown: str) -> Iterator[str]:
    from markdown_it import MarkdownIt

    depth, is_hidden = 0, False
    for block in MarkdownIt("commonmark").enable("strikethrough").parse(markdown):
        for token in block.children or [block]:
            if token.type in ("blockquote_open", "blockquote_close", "s_open", "s_close"):
                depth = max(depth + token.nesting, 0)
            elif token.type in ("html_block", "html_inline"):
                for closing in _QUOTING_TAG.findall(token.content):
                    depth = max(depth + (-1 if closing else 1), 0)
                for sign in _COMMENT_MARK.findall(token.content):
                    is_hidden = sign == "<!--"
            elif token.type == "text" and not depth and not is_hidden:
                yield token.content
