import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.support.projects import wheelhouse  # noqa: F401
from tools.release.publishing import uploading
from tools.release.publishing.local_index import local_index


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def url(store):
    with local_index(store) as target:
        yield target.url


@pytest.fixture
def odd():
    """An index that answers as a test sets: `pages` by path for GET, and `on_post()` for an upload."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(*server.pages.get(self.path, (404, "")))

        def do_POST(self):
            server.posts.append(self.rfile.read(int(self.headers["Content-Length"])))
            server.logins.append(base64.b64decode(self.headers.get("Authorization", "")[6:]).decode())
            self.answer(*server.on_post())

        def answer(self, status, body, headers=()):
            self.send_response(status)
            for name, value in dict(headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode() if isinstance(body, str) else body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.logins, server.on_post = {}, [], lambda: (200, "")
        server.posts = []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    """The pauses while an upload is read back, which take no time."""
    waits = []
    monkeypatch.setattr(uploading, "time", SimpleNamespace(sleep=waits.append))
    return waits
