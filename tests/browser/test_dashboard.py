"""The demo's dashboard, used as a maintainer would."""

import pytest
from playwright.sync_api import expect

from tests.release.site.reading import build, ingest
from tests.release.site.test_command import HOSTILE
from tests.release.triage.stories import log
from tests.support.isolation import isolated
from tests.support.repos import Repository
from tools.demo.runs import STILL_BROKEN

__all__ = ["isolated"]

PHONE = {"width": 360, "height": 740}
PAGES = ("index.html", "tests.html", "pulls.html", "pulls/253.html", "benchmarks.html", "releases.html", "commit")
# The least contrast of any text on the page with what is behind it, as WCAG defines it.
LEAST_CONTRAST = """() => {
  const parse = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (value) => (value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = parse(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? behind(element.parentElement) : colour;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map((element) => {
    const ratio = light(parse(getComputedStyle(element).color)) / light(behind(element));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(params=["folder", "server"])
def top(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=PAGES)
def address(request, demo, folder):
    return folder + (f"commits/{demo.trunk[-1]}.html" if request.param == "commit" else request.param)


def expect_the_first_bad_commit(page, demo):
    page.wait_for_url(f"**/commits/{demo.trunk[-STILL_BROKEN]}.html#*")
    job = page.locator(":target")
    expect(job).to_contain_text("It passed at the commit before.")
    expect(job.locator("mark")).to_contain_text("KeyError: 'done'")
    expect(job.locator("h2")).to_be_in_viewport()


def test_the_first_bad_commit_and_its_failure_are_one_click_away(visit, top, demo):
    page = visit(f"{top}index.html")
    page.locator("#failing-now").get_by_role("link", name=demo.trunk[-STILL_BROKEN][:9]).click()
    expect_the_first_bad_commit(page, demo)


def test_they_are_two_taps_from_a_red_cell_on_a_phone(visit, folder, demo):
    page = visit(f"{folder}index.html", viewport=PHONE, has_touch=True, is_mobile=True)
    page.get_by_role("link", name="Broken trunk").first.tap()
    page.locator(":target dd a").first.tap()
    expect_the_first_bad_commit(page, demo)


def test_they_can_be_reached_by_keyboard(visit, folder, demo):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                expect(page.locator(":focus")).to_be_in_viewport()
                expect(page.locator(":focus")).to_have_css("outline-style", "solid")
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {selector}")

    page = visit(f"{folder}index.html")
    tab_to("a.skip")
    tab_to("td.broken-trunk a")
    page.wait_for_url("**/commits/*")
    tab_to(":target dd a")
    expect_the_first_bad_commit(page, demo)


def test_filters_live_in_the_address_and_follow_to_older_commits(visit, top):
    page = visit(f"{top}index.html")
    page.get_by_label("Job", exact=True).fill("linux 3.13")
    page.get_by_label("Only failures").check()
    assert page.url == f"{top}index.html?job=linux+3.13&failures=on"

    shared = visit(page.url)
    expect(shared.locator("thead th:visible")).to_have_text(["Commit", "CI / linux, Python 3.13 (*)"])
    marks = shared.locator("td:visible").all_inner_texts()
    assert "".join(marks).startswith("BBBBBX")
    assert "✓" not in marks
    shared.get_by_role("link", name="Older").click()
    expect(shared.get_by_label("Job", exact=True)).to_have_value("linux 3.13")


@pytest.mark.parametrize(
    ("path", "shown"), [("index.html?q=%23249", 1), ("benchmarks.html?steps=on", 3), ("pulls.html?q=new+failure", 2)]
)
def test_an_address_chooses_what_is_shown(visit, folder, path, shown):
    expect(visit(folder + path).locator("[data-item]:visible")).to_have_count(shown)


def test_a_step_in_a_plot_leads_to_its_commit(visit, folder):
    page = visit(f"{folder}benchmarks.html")
    named = page.locator("figure p:has(.slower) a").first.inner_text()
    page.locator("svg a.slower text").first.click()
    page.wait_for_url(f"**/commits/{named}*")


def test_without_scripts_everything_is_shown(visit, folder):
    page = visit(f"{folder}index.html?failures=on", java_script_enabled=False)
    expect(page.locator("tbody tr:visible")).to_have_count(50)
    expect(page.locator("form")).to_be_hidden()


def test_no_page_is_wider_than_a_phone(visit, address):
    assert visit(address, viewport=PHONE).evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize(("scheme", "background"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(17, 21, 27)")])
def test_all_text_is_legible_in_both_schemes(visit, address, scheme, background):
    page = visit(address, color_scheme=scheme)
    expect(page.locator("body")).to_have_css("background-color", background)
    assert page.evaluate(LEAST_CONTRAST) >= 4.5


def test_each_colour_of_the_grid_has_its_own_mark(visit, folder):
    script = "cells => cells.map((cell) => [getComputedStyle(cell).backgroundColor, cell.textContent])"
    pairs = set(map(tuple, visit(f"{folder}index.html").locator("td").evaluate_all(script)))
    assert len(pairs) == len({mark for _, mark in pairs}) == 4


def test_a_long_jobs_whole_name_is_shown(visit, tmp_path):
    repo = Repository.create(tmp_path / "repo")
    ingest(repo, repo.commit("Start"), log(test_a="KeyError: 1"), job="linux-jammy-cuda12.8-py3.10-gcc11 / " * 3)
    heading = visit(build(repo).file.as_uri(), viewport=PHONE).locator("thead span")
    assert heading.evaluate(
        "(span) => span.scrollHeight <= span.clientHeight && span.scrollWidth <= span.clientWidth + 2"
    )


def test_markup_in_a_title_a_job_a_log_or_the_address_does_not_run(visit, tmp_path):
    repo = Repository.create(tmp_path / "repo")
    ingest(repo, repo.commit(HOSTILE), log(test_a=f"KeyError: {HOSTILE}"), job=HOSTILE)
    page = visit(f"{build(repo).file.as_uri()}?q={HOSTILE}")
    page.get_by_role("link", name="New failure").click()
    for selector in ("h1", ":target h2", "mark"):
        expect(page.locator(selector)).to_contain_text(HOSTILE)
