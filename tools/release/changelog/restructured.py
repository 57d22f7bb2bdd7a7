"""reStructuredText as GitHub's Markdown, well enough to read.

docutils does the parsing. It knows none of Sphinx's roles and directives, and hands those back as they were written.
"""

import re
import textwrap
from collections.abc import Iterable

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser

from ..github import markdown

_ROLE = re.compile(r":(?P<name>[\w:.+-]+):`(?P<text>.*)`", re.DOTALL)
_TITLED = re.compile(r"(.+?)\s*<(.+)>")
_DIRECTIVE = re.compile(r"\.\. (?P<name>[\w:-]+) ?::(?P<argument>.*)")
_OPTION = re.compile(r":[\w-]+:(?: |$)")
_SPECIAL = re.compile(r"[\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])")
_PREFIXES = {
    **dict.fromkeys(("issue", "issues", "pr", "pull", "pull-request", "gh", "ghissue", "ghpull", "ticket"), "#"),
    **dict.fromkeys(("user", "ghuser", "github-user"), "@"),
    "ghsa": "GHSA-",
    "cve": "CVE-",
}
_PROSE_ROLES = ("ref", "doc", "term", "guilabel", "abbr", "commit", "pypi")
_CODE_DIRECTIVES = ("code", "code-block", "sourcecode", "doctest", "testcode", "ipython")
_HIDDEN_DIRECTIVES = ("include", "raw", "toctree", "currentmodule", "module", "highlight", "contents")
_TOP_LEVEL = 2


def to_markdown(text: str, whole: str = "") -> str:
    """`whole` is the file that `text` comes from, which may define its links elsewhere."""
    definitions = re.findall(r"^\.\. _`?([^:`]+)`?:\s+(https?://\S+)", whole or text, re.MULTILINE)
    targets = {nodes.fully_normalize_name(name): address for name, address in definitions}
    return _Writer(targets).convert(text)


def _parse(text: str) -> nodes.document:
    settings = frontend.get_default_settings(Parser)
    settings.report_level = 5
    settings.halt_level = 5
    settings.file_insertion_enabled = False
    settings.raw_enabled = False
    settings.syntax_highlight = "none"
    settings.line_length_limit = len(text) + 1
    document = utils.new_document("changelog", settings)
    Parser().parse(text, document)
    return document


class _Writer:
    def __init__(self, targets: dict[str, str]) -> None:
        self._targets = targets

    def convert(self, text: str) -> str:
        return self._blocks(_parse(text).children, _TOP_LEVEL - 1)

    def _blocks(self, children: Iterable[nodes.Node], level: int) -> str:
        blocks = (self._block(child, level) for child in children)
        return "\n\n".join(block for block in blocks if block)

    def _block(self, node: nodes.Node, level: int) -> str:
        match node:
            case nodes.section():
                return self._blocks(node.children, level + 1)
            case nodes.title() | nodes.rubric():
                return f"{'#' * min(max(level, _TOP_LEVEL), 6)} {self._inlines(node)}"
            case nodes.Invisible() | nodes.transition():
                return ""
            case nodes.literal_block() | nodes.doctest_block():
                languages = [name for name in node["classes"] if name != "code"]
                return _code_block(node.astext(), languages[0] if languages else "")
            case nodes.bullet_list() | nodes.enumerated_list():
                return self._list(node, level)
            case nodes.system_message():
                return self._unparsed(node)
            case nodes.Admonition() if isinstance(node, nodes.Element):
                return _quoted(f"**{node.tagname.title()}**\n\n{self._blocks(node.children, level)}")
            case nodes.table():
                return self._table(node)
            case nodes.term() | nodes.field_name():
                return f"**{self._inlines(node)}**"
            case nodes.TextElement():
                return self._inlines(node)
            case _:
                return self._blocks(node.children, level)

    def _list(self, node: nodes.Element, level: int) -> str:
        items = []
        for number, item in enumerate(node.children, node.get("start", 1)):
            marker = "- " if isinstance(node, nodes.bullet_list) else f"{number}. "
            indented = textwrap.indent(self._blocks(item.children, level), " " * len(marker))
            items.append(marker + indented.lstrip())
        return "\n".join(items)

    def _table(self, node: nodes.table) -> str:
        rows = []
        for row in node.findall(nodes.row):
            cells = [self._blocks(entry.children, _TOP_LEVEL) for entry in row.children]
            rows.append([" ".join(cell.split()).replace("|", "\\|") for cell in cells])
        rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)

    def _unparsed(self, message: nodes.system_message) -> str:
        """What docutils could not read, which is mostly a directive of Sphinx's."""
        source = "\n".join(block.astext() for block in message.findall(nodes.literal_block))
        first, _, rest = source.partition("\n")
        directive = _DIRECTIVE.fullmatch(first)
        if directive is None:
            return _escaped(source)
        lines = textwrap.dedent(rest).split("\n")
        options = []
        while lines and _OPTION.match(lines[0]):
            options.append(lines.pop(0))
        name, argument, content = directive["name"], directive["argument"].strip(), "\n".join(lines).strip("\n")
        if name in _HIDDEN_DIRECTIVES:
            return ""
        if name in _CODE_DIRECTIVES:
            return _code_block(content, argument)
        label = f"**{name}** {self.convert(argument)}" if argument else ""
        return "\n\n".join(part for part in (label, self.convert(content)) if part)

    def _inlines(self, node: nodes.Node) -> str:
        """On one line, since GitHub shows each line break of release notes."""
        return "".join(self._inline(child) for child in node.children).replace("\n", " ")

    def _inline(self, node: nodes.Node) -> str:
        match node:
            case nodes.Text():
                return _escaped(node.astext())
            case nodes.literal() | nodes.title_reference():
                return markdown.code(node.astext())
            case nodes.strong():
                return f"**{self._inlines(node)}**"
            case nodes.emphasis():
                return f"*{self._inlines(node)}*"
            case nodes.reference():
                return self._link(node)
            case nodes.problematic():
                return _role(node.astext())
            case _:
                return self._inlines(node)

    def _link(self, node: nodes.reference) -> str:
        address = node.get("refuri") or self._targets.get(node.get("refname", ""))
        if not address:
            return self._inlines(node)
        if address.removeprefix("mailto:") == node.astext():
            return node.astext()
        return f"[{self._inlines(node)}]({address.replace('(', '%28').replace(')', '%29')})"


def _role(source: str) -> str:
    role = _ROLE.fullmatch(source)
    if role is None:
        return _escaped(source)
    name = role["name"].rpartition(":")[2]
    text = " ".join(role["text"].split())
    titled = _TITLED.fullmatch(text)
    if name in _PREFIXES:
        targets = (titled[2] if titled else text).split(",")
        return ", ".join(_prefixed(target.strip(), _PREFIXES[name]) for target in targets)
    if titled:
        text = titled[1]
    elif text.startswith("~"):
        text = text[1:].rpartition(".")[2]
    return _escaped(text) if name in _PROSE_ROLES else markdown.code(text.lstrip("!."))


def _prefixed(target: str, prefix: str) -> str:
    """`#12` and `@name`, which GitHub turns into links."""
    return _escaped(target if prefix in target else prefix + target)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _code_block(text: str, language: str) -> str:
    fence, _, rest = markdown.code_block(text).partition("\n")
    name = language if re.fullmatch(r"[\w+-]+", language) else ""
    return f"{fence}{name}\n{rest}"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))
