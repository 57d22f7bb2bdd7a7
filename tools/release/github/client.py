"""The one GitHub client: typed REST calls on one repository. Threads may share it; writes go one at a time.

A path is relative to the repository (`pulls/12`), or to the API if it starts with a slash (`/user`). `kind` is a
msgspec Struct that names the fields to be read.
"""

import io
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec

from . import pacing, tokens
from .errors import GitHubError, NotFound, Unconfirmed
from .forge import Forge
from .tokens import Token
from .transport import Call, Transport

T = TypeVar("T")
U = TypeVar("U")

_LARGEST_JSON = 64 << 20
_MOST_PAGES = 1000
_READERS = 8


class _GraphQLError(msgspec.Struct):
    message: str


class _GraphQLAnswer(msgspec.Struct):
    data: Any = None
    errors: tuple[_GraphQLError, ...] = ()


class GitHub:
    def __init__(self, forge: Forge, token: Token | None, *, patient: bool = True) -> None:
        self.forge = forge
        self._token = token
        self._transport = Transport(forge, token, patient=patient)
        self.usage = self._transport.usage
        self._writing = threading.Lock()
        self._write_pacer = pacing.WritePacer()

    def impatient(self) -> "GitHub":
        """A client for what can be done without: it tries once, briefly, and waits for no rate limit."""
        return GitHub(self.forge, self._token, patient=False)

    def require_token(self) -> None:
        """Fail now, for a command that is going to write later."""
        if self._token is None:
            raise GitHubError(f"Writing to {self.forge.web_url} needs a token. {tokens.advice(self.forge)}")

    def get(self, path: str, kind: type[T], **query: str | int) -> T:
        call = Call("GET", self._url(path, query))
        return _decode(call, self._exchange(call)[0], kind)

    def each(self, path: str, kind: type[T], *, under: str | None = None, **query: str | int) -> Iterator[T]:
        """Every item of a listing, a page at a time. `under` names the key, where a page wraps its list in one."""
        url = self._url(path, {"per_page": 100, **query})
        seen: set[str] = set()
        while url not in seen and len(seen) < _MOST_PAGES:
            seen.add(url)
            call = Call("GET", url)
            page, following = self._exchange(call)
            if under is not None:
                page = bytes(_decode(call, page, dict[str, msgspec.Raw]).get(under, b"null"))
            yield from (_decode(call, bytes(item), kind) for item in _decode(call, page, list[msgspec.Raw]))
            if following is None:
                return
            if not self._transport.trusts(url := following):
                raise GitHubError(f"The next page of {call} is on another host. Check GITHUB_API_URL and any proxy.")
        raise GitHubError(f"The listing of {path} goes in a circle, or past {_MOST_PAGES:,} pages. Narrow it down.")

    def each_if_served(self, path: str, kind: type[T], *, under: str | None = None, **query: str | int) -> Iterator[T]:
        """`each`, for a feature that a server may lack or have turned off. A 404 then means that there is nothing."""
        items = self.each(path, kind, under=under, **query)
        with suppress(NotFound):
            yield from islice(items, 1)
        yield from items

    def concurrently(self, read: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """`read` for each item, several at a time, with the results in order."""
        if len(items := list(items)) < 2:
            return [read(item) for item in items]
        with ThreadPoolExecutor(_READERS) as pool:
            return list(pool.map(read, items))

    def download(self, path: str, to: Path, *, limit: int, accept: str = "application/vnd.github+json") -> None:
        """Stream a log, artifact or asset of at most `limit` bytes to a file, which appears whole or not at all."""
        with tempfile.TemporaryDirectory(dir=to.parent) as folder:
            partial = Path(folder, to.name)
            with partial.open("wb") as file:
                self._transport.perform(Call("GET", self._url(path), headers={"Accept": accept}), file, limit)
            partial.replace(to)

    def post(self, path: str, body: object, kind: type[T]) -> T:
        """Raises `Unconfirmed` where it may or may not have taken effect; see `create_once`."""
        return self._write(_json_call("POST", self._url(path), body), kind)

    def patch(self, path: str, body: object, kind: type[T]) -> T:
        return self._write(_json_call("PATCH", self._url(path), body), kind)

    def put(self, path: str, body: object, kind: type[T]) -> T:
        return self._write(_json_call("PUT", self._url(path), body), kind)

    def delete(self, path: str) -> None:
        """Make sure that it is gone. It may be already, if the answer to an earlier attempt was lost."""
        with suppress(NotFound):
            self._write(Call("DELETE", self._url(path)), object)

    def graphql(self, query: str, variables: Mapping[str, object]) -> Any:
        """The answer's `data`, for what REST does not offer. Raises `Unconfirmed` as `post` does."""
        # An Enterprise Server has REST at /api/v3, and GraphQL at /api/graphql.
        url = f"{self.forge.api_url.removesuffix('/v3')}/graphql"
        answer = self._write(_json_call("POST", url, {"query": query, "variables": variables}), _GraphQLAnswer)
        if answer.errors:
            raise GitHubError(f"GitHub refused: {' '.join(error.message for error in answer.errors)}")
        return answer.data

    def upload(self, url: str, file: Path, kind: type[T]) -> T:
        """Post a file, under its own name, to an `upload_url` that GitHub gave."""
        address = f"{url.partition('{')[0]}?{urlencode({'name': file.name}, quote_via=quote)}"
        return self._write(Call("POST", address, file, {"Content-Type": "application/octet-stream"}), kind)

    def create_once(self, create: Callable[[], T], find: Callable[[], T | None]) -> T:
        """Call `create`. If its outcome is unclear, call it again only once `find` has shown that it did nothing."""
        attempt = 0
        while True:
            attempt += 1
            try:
                return create()
            except Unconfirmed:
                pacing.back_off(attempt)
                if (found := find()) is not None:
                    return found
                if attempt >= pacing.ATTEMPTS:
                    raise

    def _url(self, path: str, query: Mapping[str, str | int] = {}) -> str:
        full = path if path.startswith("/") else f"/repos/{self.forge.slug}/{path}".rstrip("/")
        return f"{self.forge.api_url}{quote(full)}{'?' if query else ''}{urlencode(query)}"

    def _write(self, call: Call, kind: type[T]) -> T:
        self.require_token()
        with self._writing:
            if self.usage.is_limited:
                self._write_pacer.wait()
            try:
                return _decode(call, self._exchange(call)[0] or b"null", kind)
            finally:
                self._write_pacer.count()

    def _exchange(self, call: Call) -> tuple[bytes, str | None]:
        """The answer's body, and its link to the next page."""
        body = io.BytesIO()
        response = self._transport.perform(call, body, _LARGEST_JSON)
        if (following := response.links.get("next", {}).get("url")) is None:
            return body.getvalue(), None
        try:
            return body.getvalue(), str(response.url.join(following))
        except (ValueError, httpx.InvalidURL):
            raise GitHubError(f"The answer to {call} links to an invalid next page. Check any proxy.") from None


def _json_call(method: str, url: str, body: object) -> Call:
    return Call(method, url, msgspec.json.encode(body), {"Content-Type": "application/json"})


def _decode(call: Call, body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise GitHubError(
            f"The answer to {call} is not what GitHub would send ({error}). Check GITHUB_API_URL and any proxy."
        ) from error
