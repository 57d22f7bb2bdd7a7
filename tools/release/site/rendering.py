"""The dashboard as HTML. Jinja escapes every value, and no page has a script or a style of its own."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from ..history import messages
from ..text import plural, printable
from ..triage.quarantine.excusing import recorded_id
from ..triage.store import History
from . import breakages, charts
from .dashboard import Dashboard
from .suites import MOST_LISTED
from .trunk import STATES

_WEB_ADDRESS = re.compile(r"https?://\S+")
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def pages(site: Dashboard, history: History) -> Iterator[tuple[str, str]]:
    """Each file's path and text. They are made one at a time, and the first page comes last."""
    shared = {
        "site": site,
        "commits": {row.commit.sha: row.commit for row in site.trunk.rows},
        "pull_numbers": {pull.number for pull in site.pulls},
        "quarantined": {recorded_id(each.entry.test) for each in site.quarantined},
        "now": datetime.now(UTC),
    }

    def page(path: str, template: str, **values: Any) -> tuple[str, str]:
        return path, render(template, top="../" * path.count("/"), **shared, **values)

    for name in ("site.css", "site.js"):
        yield name, files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
    rows = site.trunk.rows
    for newer, row, older in zip([None, *rows], rows, [*rows[1:], None], strict=False):
        details = history.details(run for entry in row.entries.values() for run in entry.runs)
        yield page(f"commits/{row.commit.sha}.html", "commit.html", row=row, details=details, newer=newer, older=older)
    for pull in site.pulls:
        yield page(f"pulls/{pull.number}.html", "pull.html", pull=pull)
    for name in ("tests.html", "pulls.html", "benchmarks.html", "releases.html"):
        yield page(name, name)
    grids = site.trunk.pages
    for number, shown in reversed(list(enumerate(grids, 1))):
        columns = sorted({column for row in shown for column in row.entries})
        failing = breakages.current(site.trunk) if number == 1 else []
        paging = {"number": number, "last": len(grids)}
        yield page(_grid_path(number), "trunk.html", rows=shown, columns=columns, failing=failing, **paging)


def render(template: str, **values: Any) -> str:
    return printable(_environment().get_template(template).render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"STATES": STATES, "MOST_LISTED": MOST_LISTED, "grid_path": _grid_path}
    environment.filters |= {
        "chart": charts.chart,
        "duration": charts.duration,
        "moment": _moment,
        "plural": plural,
        "pull_request": messages.pull_request,
        "headline": messages.title,
    }
    environment.tests["web_address"] = lambda url: _WEB_ADDRESS.fullmatch(str(url)) is not None
    return environment


def _grid_path(number: int) -> str:
    return "index.html" if number == 1 else f"trunk-{number}.html"


def _moment(seconds: int) -> str:
    """A commit may claim any date."""
    return f"{datetime.fromtimestamp(min(max(seconds, 0), _LAST_DATE), UTC):%Y-%m-%d %H:%M}"
