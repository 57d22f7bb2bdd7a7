"""The system's Chromium, which `nox -s tests-browser` finds. It may load only files and our own server."""

import os
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.support.repos import ROOT, release
from tools.demo import project
from tools.release.site import serving

_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync")


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=_QUIET)


@pytest.fixture
def visit(browser):
    """Open an address in a new window. The test fails on any error in a page, and on a request to another host."""
    contexts, problems = [], []

    def refuse(route):
        problems.append(f"It asked for {route.request.url}")
        route.abort()

    def open_page(url, **options):
        contexts.append(context := browser.new_context(**options))
        context.set_default_timeout(20_000)
        context.route(lambda address: not address.startswith(("file:", "http://127.0.0.1:")), refuse)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@contextmanager
def served(folder):
    with serving.server(folder, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield serving.address(server)
        server.shutdown()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GITHUB_REPOSITORY", raising=False)
        made = project.make(tmp_path_factory.mktemp("site") / "demo", project.Size())
        release("-C", made.repo.root, "site")
    return made


@pytest.fixture(scope="session")
def folder(demo):
    return (demo.repo.state_dir / "site").as_uri() + "/"


@pytest.fixture(scope="session")
def server(demo):
    """Below the top of its host, as on Pages."""
    with served(demo.repo.state_dir) as url:
        yield f"{url}site/"


@pytest.fixture(scope="session")
def manual():
    with served(ROOT / "build/manual") as url:
        yield url
