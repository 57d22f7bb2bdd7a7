"""Showing a folder on loopback."""

from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ..errors import ReleaseError

_LOOPBACK = "127.0.0.1"


class _Handler(SimpleHTTPRequestHandler):
    def parse_request(self) -> bool:
        """Another site could point a name of its own at loopback, and so read a private project's logs."""
        if not super().parse_request():
            return False
        if self.headers.get("Host", "").partition(":")[0].lower() not in (_LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, f"Use the address {_LOOPBACK}")
            return False
        return True

    def log_message(self, format: str, *args: Any) -> None:
        pass


def server(folder: Path, port: int) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer((_LOOPBACK, port), partial(_Handler, directory=str(folder)))
    except OSError as error:
        raise ReleaseError(f"Cannot serve on port {port}: {error.strerror}. Name another with --port.") from error


def address(running: ThreadingHTTPServer) -> str:
    return f"http://{_LOOPBACK}:{running.server_port}/"
