"""A pytest plugin that holds every exchange with the fake GitHub to GitHub's OpenAPI description.

It fails a test in which we sent something that GitHub does not take, the fake answered something that GitHub does
not give, or we read a field in a way that one of GitHub's answers would break. Each event that a
test gives the bot is held to its webhook's schema in the same way.
"""

from functools import cache
from urllib.parse import unquote

import pytest

from tests.support.github import events
from tests.support.github.fake import FakeGitHub
from tests.support.github.routing import ROUTES, Refused, resolve
from tools.release.bot.events import Event
from tools.release.github.client import GitHub

from . import description

# The description's own text for an upload tells of this state, which its schema leaves out.
_KNOWN = {"GET /repos/{owner}/{repo}/releases/{release_id}/assets: answer[].state cannot be 'starter'"}


def _described(method, url):
    """The route's name and its description; no description for a path that the fake lacks, or GraphQL."""
    try:
        function, _ = resolve(method, unquote(description.api_path(url)))
    except Refused:
        return None, None
    template = next(route.template for route in ROUTES if (route.function, route.method) == (function, method))
    return f"{method} {template}", description.operation(method, template)


@cache
def _reading(method, url, kind, listed, under):
    name, described = _described(method, url)
    if not described or not getattr(kind, "__module__", "").startswith("tools.release"):
        return []
    schema = description.item_schema(described, under) if listed else description.answer_schema(described)
    return [f"{name}: {problem}" for problem in description.reading_problems(kind, schema, kind.__name__)]


def _exchange(request, response):
    name, described = _described(request.method, request.path)
    if not described:
        return []
    body = request.json if "json" in request.headers.get("Content-Type", "") and request.body else None
    problems = list(description.request_problems(described, request.query, body))
    if str(response.status) not in described["responses"]:
        problems.append(f"it never answers {response.status}")
    elif response.status < 300 and not isinstance(response.body, bytes):
        problems += description.value_problems(response.body, description.answer_schema(described), "answer")
    return [f"{name}: {problem}" for problem in problems]


@pytest.fixture(autouse=True)
def _held_to_the_description(monkeypatch):
    problems = set()
    route, get, each, write = FakeGitHub._route, GitHub.get, GitHub.each, GitHub._write
    save = events.save

    def checked_route(self, request):
        response = route(self, request)
        problems.update(_exchange(request, response))
        return response

    def checked_get(self, path, kind, **query):
        problems.update(_reading("GET", self._url(path), kind, False, None))
        return get(self, path, kind, **query)

    def checked_each(self, path, kind, *, under=None, **query):
        problems.update(_reading("GET", self._url(path), kind, True, under))
        return each(self, path, kind, under=under, **query)

    def checked_write(self, call, kind):
        problems.update(_reading(call.method, call.url, kind, False, None))
        return write(self, call, kind)

    def checked_event(name, payload, file):
        # A schedule is no webhook, so it has no schema.
        problems.update(description.event_problems(name, payload, Event) if name != "schedule" else ())
        return save(name, payload, file)

    monkeypatch.setattr(events, "save", checked_event)
    monkeypatch.setattr(FakeGitHub, "_route", checked_route)
    monkeypatch.setattr(GitHub, "get", checked_get)
    monkeypatch.setattr(GitHub, "each", checked_each)
    monkeypatch.setattr(GitHub, "_write", checked_write)
    yield
    if problems - _KNOWN:
        pytest.fail("\n".join(sorted(problems - _KNOWN)), pytrace=False)


def pytest_ignore_collect(collection_path):
    """That file imports rlbench, which the session does not install."""
    return collection_path.name == "test_benchmark_gate.py" or None


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if {"github", "https_github"} & {*item.fixturenames} or "openapi" in item.nodeid]
