"""The manual that `nox -s tests-browser` has just built."""

import subprocess
import sys
from collections import Counter

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.support.repos import ROOT
from tools.manual.settings import TABLES
from tools.release import settings

BUILT = ROOT / "build/manual"


def article(path):
    return BeautifulSoup((BUILT / path).read_text(encoding="utf-8"), "html.parser").article


@pytest.mark.parametrize(
    ("words", "found"), [("quarantine", "reference/quarantine.html"), ("ClipPPOLoss", "generated/rlcore.objectives")]
)
def test_search_finds_a_page(visit, manual, words, found):
    page = visit(manual)
    page.get_by_role("textbox", name="Search").press_sequentially(words, delay=30)
    page.locator(f".md-search-result a[href*='{found}']").first.click()
    expect(page.locator("article.md-content__inner")).to_contain_text(words)


def test_it_follows_dark_mode_and_fits_a_phone(visit, manual):
    page = visit(f"{manual}reference/ship.html", color_scheme="dark", viewport={"width": 360, "height": 740})
    expect(page.locator("body")).to_have_attribute("data-md-color-scheme", "slate")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("source", sorted((ROOT / "docs").rglob("*.md")), ids=lambda path: path.name)
def test_a_page_has_the_structure_that_github_shows(source):
    """Python-Markdown wants more blank lines and deeper indents than CommonMark, and is silent when it lacks them."""

    def structure(page):
        code = [each.get_text() for each in page.select("td code")]
        return Counter(each.name for each in page.select("h2, h3, li, ol, pre, tr, td, strong")), code

    on_github = MarkdownIt("commonmark").enable("table").render(source.read_text(encoding="utf-8"))
    built = source.relative_to(ROOT / "docs").with_suffix(".html").as_posix().replace("README", "index")
    assert structure(article(built)) == structure(BeautifulSoup(on_github, "html.parser"))


def test_the_references_come_from_the_code():
    assert "--test-times" in article("generated/rlrelease.html").get_text()
    assert "--affected" in article("generated/rlbench.html").get_text()
    assert "clip_epsilon" in article("generated/rlcore.objectives.html").get_text()
    assert "GitHub Pages allows 1 GB" in article("generated/settings.html").get_text()
    assert TABLES.keys() == {"", "tool.rlbench", *settings._TABLES}


@pytest.mark.parametrize("link", ["missing.md", "README.md#missing"])
def test_a_broken_link_fails_the_build(tmp_path, link):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/README.md").write_text(f"# A page\n\n[A link]({link})\n")
    (tmp_path / "mkdocs.yml").write_text(f"INHERIT: {ROOT / 'mkdocs.yml'}\nhooks: []\nplugins: []\nwatch: []\n")
    done = subprocess.run([sys.executable, "-m", "mkdocs", "build"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"link '{link}'" in done.stderr
