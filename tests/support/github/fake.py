"""The fake itself: who may call it, what it hosts, what it was asked, and which requests are to fail."""

import itertools
import re
import ssl
import threading
import traceback
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules

import trustme

from . import routes, smart_http
from .faults import Injection
from .hosted import Hosted
from .limits import Limits
from .routing import Call, Refused, found, resolve
from .server import Response, Server
from .storage import Storage

for module in iter_modules(routes.__path__):
    import_module(f"{routes.__name__}.{module.name}")

TOKEN = "fake-token-of-the-maintainer"
ACTIONS_TOKEN = "fake-token-of-a-workflow"
SLUG = "acme/widgets"
PUSH = "/git-receive-pack$"
"""For `fail(on=...)`: a push over HTTP."""


class FakeGitHub:
    """Laid out as an Enterprise server, with the API under /api/v3. Anyone may read; writing takes a token."""

    def __init__(self, folder, https=False):
        self.lock = threading.RLock()
        self.logins = {TOKEN: "maintainer", ACTIONS_TOKEN: "github-actions[bot]"}
        self.largest_page = 100
        self.limits = Limits()
        self.ids = itertools.count(1001)
        self.repos = {}
        self.calls = []
        """Every API request and push, in order. Fetches are left out."""
        self.authority = folder / "authority.pem"
        """Trusted even over plain HTTP, since loading the public authorities would slow every test."""
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        self._tls = _tls_context(authority) if https else None
        self._injections = []
        self._crashes = []
        self._server = Server(self._answer, self._tls)
        self.address, self.url = self._server.address, self._server.url
        self.api_url = f"{self.url}/api/v3"
        # ghstack reads the host from a remote's path.
        self.root = folder / self.address

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.stop()
        if "storage" in vars(self):
            self.storage.server.stop()
        assert not self._crashes, "\n".join(self._crashes)

    @cached_property
    def storage(self):
        return Storage(self._tls)

    @property
    def environment(self):
        """The variables that point the release tool, git and ghstack here."""
        trust = dict.fromkeys(("SSL_CERT_FILE", "GIT_SSL_CAINFO"), str(self.authority))
        direct = dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1")
        return {"GITHUB_API_URL": self.api_url, "GITHUB_REPOSITORY": SLUG, "GH_TOKEN": TOKEN, **direct, **trust}

    @property
    def writes(self):
        """The API requests that were not reads, as `METHOD PATH`."""
        return [str(call) for call in self.calls if call.method != "GET" and not smart_http.is_push(call)]

    def create(self, slug=SLUG):
        self.repos[slug] = Hosted(self, slug)
        return self.repos[slug]

    def host(self, clone, slug=SLUG, by_path=False):
        """Create a repository, make it the clone's `origin`, and push the clone's branches and tags to it."""
        hosted = self.create(slug)
        clone.git("remote", "add", "origin", hosted.bare.path)
        if clone.git("for-each-ref", "refs/heads"):
            clone.git("push", "-q", "origin", "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
        if not by_path:
            clone.git("remote", "set-url", "origin", f"{hosted.url}.git")
        return hosted

    def fail(self, fault, *, on="", nth=1, times=1, after=False):
        """From now, fail the `nth` call whose `METHOD PATH` matches the pattern `on`, and `times` in a row in all.

        With `after`, the call takes effect first. The result's `fired` counts the calls that it failed.
        """
        return self.inject(Injection(fault, on, nth, times, after))

    def inject(self, injection):
        self._injections.append(injection)
        return injection

    def heal(self):
        self._injections.clear()

    def _answer(self, request):
        if smart_http.handles(request) and not smart_http.is_push(request):
            return smart_http.serve(self.root, request)
        with self.lock:
            self.calls.append(request)
            due = [injection for injection in self._injections if injection.counts(request)]
            if due:
                due[0].fired += 1
        if not due:
            return self._serve(request)
        if due[0].after:
            self._serve(request)
        return due[0].fault(self._server)

    def _serve(self, request):
        if smart_http.handles(request):
            return smart_http.serve(self.root, request)
        with self.lock:
            response = self.limits.refusal(request) or self._respond(request)
            return replace(response, headers={**self.limits.headers, **response.headers})

    def _respond(self, request):
        try:
            return self._route(request)
        except Refused as refusal:
            return refusal.response
        except Exception:
            # A client would retry a 500, and the test might pass over a broken route.
            self._crashes.append(traceback.format_exc())
            return Response(500)

    def _route(self, request):
        credentials = request.headers.get("Authorization")
        login = self.logins.get(credentials.partition(" ")[2]) if credentials else None
        if login is None and (credentials or request.method != "GET"):
            raise Refused(401, "Bad credentials" if credentials else "Requires authentication")
        function, fields = resolve(request.method, re.sub(r"^/api(/v3|/uploads)?", "", request.path))
        repo = found(self.repos.get(f"{fields.pop('owner')}/{fields.pop('repo')}")) if "repo" in fields else None
        result = function(Call(self, request, login, repo), **fields)
        return result if isinstance(result, Response) else Response(200, result)


def _tls_context(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context
