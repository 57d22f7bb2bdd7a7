import pytest

from tools.release.github.triggers import excluding_filter

BRANCHES, IGNORE = "on.pull_request.branches", "on.pull_request.branches-ignore"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("pull_request", None),
        ("[push, pull_request]", None),
        ("{pull_request: null}", None),
        ("{pull_request: {paths: [src]}}", None),
        ("{pull_request: {branches: [main]}}", BRANCHES),
        ("{pull_request: {branches: main}}", BRANCHES),
        ("{pull_request: {branches: ['*']}}", BRANCHES),
        ("{pull_request: {branches: ['**']}}", None),
        ("{pull_request: {branches: [main, 'gh/*/base']}}", BRANCHES),
        ("{pull_request: {branches: [main, 'gh/*/*/base']}}", None),
        ("{pull_request: {branches: [main, '**/base']}}", None),
        ("{pull_request: {branches: [main, 'gh/*/[0-9]+/base']}}", None),
        ("{pull_request: {branches: ['mains?', '[z-a]']}}", BRANCHES),
        ("{pull_request: {branches: ['**', '!gh/**']}}", BRANCHES),
        ("{pull_request: {branches: ['**', '!gh/**', 'gh/me/**']}}", None),
        ("{pull_request: {branches: ['release/*']}}", None),
        ("{pull_request: {branches-ignore: ['gh/**']}}", IGNORE),
        ("{pull_request: {branches-ignore: [docs]}}", None),
        ("{pull_request_target: {branches: [main]}}", "on.pull_request_target.branches"),
        ("{pull_request: {branches: [main]}, push: {branches: [main]}}", BRANCHES),
        ("{pull_request: {branches: [main]}, push: {tags: ['v*']}}", BRANCHES),
        ("{pull_request: {branches: [main]}, push: null}", None),
        ("{push: {branches: [main]}}", None),
        ("{pull_request: {branches: [{a: b}]}}", None),
        ("{not yaml", None),
    ],
)
def test_the_filter_that_leaves_a_stack_out(events, expected):
    found = excluding_filter(f"on: {events}".encode(), target="main", base="gh/me/12/base", head="gh/me/12/head")
    assert found == expected
