"""The fake's routes are GitHub's, and the checks that the plugin makes can fail."""

import os
from typing import Literal

import msgspec
import pytest

from tests.support.github import fake
from tests.support.github.routing import ROUTES

from . import description

pytestmark = pytest.mark.skipif("GITHUB_OPENAPI" not in os.environ, reason="run by `nox -s openapi`")
PULL = ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}")


def test_every_route_of_the_fake_is_one_of_githubs():
    assert fake.routes, "importing the fake registers its routes"
    assert [route.template for route in ROUTES if not description.operation(route.method, route.template)] == [
        "/graphql"
    ]


def test_a_wrong_answer_is_found():
    answer = {"number": "1", "state": "merged", "title": None, "head": {"branch": "topic"}}
    assert description.value_problems(answer, description.answer_schema(description.operation(*PULL)), "pull") == [
        "pull.number is of type integer",
        "pull.state cannot be 'merged'",
        "pull.title is never null",
        "pull.head.branch is no field",
    ]


def test_a_wrong_request_is_found():
    create = description.operation("POST", "/repos/{owner}/{repo}/pulls")
    problems = description.request_problems(create, {"force": "1"}, {"head": "topic", "name": "x"})
    assert list(problems) == ["?force is no parameter", "request.base is required", "request.name is no field"]


def test_a_wrong_reading_is_found():
    class Pull(msgspec.Struct):
        number: str
        state: Literal["open"]
        body: str
        draft: bool
        landed: bool = False

    assert description.reading_problems(Pull, description.answer_schema(description.operation(*PULL)), "Pull") == [
        "Pull.number is not of type string",
        "Pull.state may be 'closed'",
        "Pull.body may be null",
        "Pull.draft may be absent",
        "Pull.landed is no field",
    ]


def test_a_wrong_event_is_found():
    class Comment(msgspec.Struct):
        id: str

    class Event(msgspec.Struct):
        comment: Comment

    payload = {"action": "created", "comment": {"body": 1, "text": ""}}
    assert description.event_problems("issue_comment", payload, Event) == [
        "issue-comment-created.comment.body is of type string",
        "issue-comment-created.comment.text is no field",
        "issue-comment-created.comment.id is not of type string",
    ]
    assert description.event_problems("issue_comment", {"action": "made"}, Event) == [
        "issue-comment-made is no webhook"
    ]
