"""Text is rendered by a real Markdown parser, and must come out as it went in."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tools.release.github.markdown import code, code_block, escape, fit

render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
PIECES = [*"\\`*_[]()<>&|~$!#-+=:@. a1é", "```", "1.", "<b>", "&amp;", "](x)", "---", "://", "www.", "abc1234"]
lines = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).map(str.strip).filter(bool)


def as_html(text):
    return html.escape(text, quote=False)


@settings(max_examples=200)
@given(lines)
def test_escaped_text_shows_as_written_wherever_it_stands(text):
    places = {
        "{}": "<p>{}</p>",
        "## {}": "<h2>{}</h2>",
        "- {}": "<li>{}</li>",
        "[{}](u)": '<p><a href="u">{}</a></p>',
        "{}[a](u)": '<p>{}<a href="u">a</a></p>',
        "|h|\n|-|\n| {} |": "<td>{}</td>",
    }
    for source, expected in places.items():
        assert expected.format(as_html(text)) in render(source.format(escape(text))).replace("\u200b", "")


@given(st.lists(lines, min_size=1, max_size=3))
def test_code_cannot_be_broken_out_of(texts):
    assert render(code(" ".join(texts))) == f"<p><code>{as_html(' '.join(texts))}</code></p>\n"
    assert f"<td><code>{as_html(texts[0])}</code></td>" in render(f"|h|\n|-|\n| {code(texts[0], in_table=True)} |")
    block = "\n".join(texts)
    assert render(code_block(block)) == f"<pre><code>{as_html(block)}\n</code></pre>\n"


@pytest.mark.parametrize(
    "text",
    ["@torch.compile", "@org/team", "me@x.org", "#12", "a/b#12", "gh-12", "https://x", "www.x.org", ":+1:", "fa64c2f"],
)
def test_nothing_is_left_for_github_to_link(text):
    shown = html.unescape(re.sub("<.*?>", "", render(escape(text)))).strip()
    assert not re.search(r"@\w|#\d|gh-\d|://|www\.|:[\w+]+:|[0-9a-f]{7}", shown)
    assert shown.replace("\u200b", "") == text


def test_ordinary_titles_stay_readable_in_the_source():
    assert escape("Fix step_mdp for 1000000 envs (v0.6.1): faster") == "Fix step_mdp for 1000000 envs (v0.6.1): faster"


def test_line_breaks_and_terminal_escapes():
    assert escape("one\n\n# two\x1b[0m") == r"one  # two\\x1b\[0m"


def test_fit_keeps_whole_lines_and_counts_the_rest():
    document = "`@me` row\n" * 100
    assert fit(document, 1000) == document
    assert fit(document, 100) == "> Shortened to fit: the last 970 characters are left out.\n\n" + "`@me` row\n" * 3
