"""One call to GitHub, carried through redirects, retries and rate limits. Only this module handles the token."""

import os
import ssl
import time
import weakref
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import httpx
import msgspec

from . import pacing, tokens
from .errors import GitHubError, NotFound, TooLarge, Unconfirmed
from .forge import Forge
from .tokens import Token
from .usage import Usage

TIMEOUT = 30.0
"""Seconds of silence after which an attempt is given up."""
LONGEST_ANSWER = 600.0
"""Seconds after which an answer that is still trickling in is given up."""
_SHORT_TIMEOUT = 4.0
_CONNECTIONS = 16
_REDIRECTS = 5
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "rlrelease"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


@dataclass(frozen=True)
class Call:
    method: str
    url: str
    body: bytes | Path = b""
    headers: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.method} {self.url.partition('?')[0]}"


class _Complaint(msgspec.Struct):
    message: str = ""
    errors: list[str | dict[str, object]] = []


class Transport:
    def __init__(self, forge: Forge, token: Token | None, *, patient: bool = True) -> None:
        self._forge = forge
        self._token = token
        self.usage = Usage()
        self._pacer = pacing.Pacer()
        self._attempts = pacing.ATTEMPTS if patient else 1
        self._http = _http_client(TIMEOUT if patient else min(TIMEOUT, _SHORT_TIMEOUT))
        weakref.finalize(self, self._http.close)

    def trusts(self, url: str | httpx.URL) -> bool:
        """Whether `url` is on the API's own server or its upload server: the same scheme, host and port."""
        try:
            return _origin(url) in (_origin(self._forge.api_url), _origin(f"https://uploads.{self._forge.api_host}"))
        except httpx.InvalidURL:
            return False

    def perform(self, call: Call, into: BinaryIO, limit: int) -> httpx.Response:
        """Write the body of a successful answer to `into`, from its start, and return the answer."""
        attempt, waited = 0, 0.0
        while True:
            attempt += 1
            self._pacer.wait()
            try:
                with closing(self._follow(call)) as response:
                    if response.is_success:
                        _copy(call, response, into, limit)
                        return response
                    message = self._complaint(response)
            except httpx.InvalidURL:
                raise GitHubError(f"{call} leads to an invalid address. Check GITHUB_API_URL.") from None
            except httpx.RequestError as error:
                self._after_failure(call, attempt, self._describe(error), sent=not isinstance(error, _NEVER_SENT))
                continue
            status = response.status_code
            if (wait := pacing.requested_wait(status, response.headers, message, attempt)) is not None:
                waited += wait
                if waited > pacing.LONGEST_WAIT or (attempt >= self._attempts and status < 500):
                    raise pacing.give_up(self._forge.host, wait, "" if self._token else tokens.advice(self._forge))
                self._pacer.hold(wait)
            if status >= 500 or status == 408:
                self._after_failure(call, attempt, f"{status} {message}", sent=True)
            elif wait is None:
                raise self._refusal(call, status, message)

    def _follow(self, call: Call) -> httpx.Response:
        url = httpx.URL(call.url)
        trusted = True
        for _ in range(_REDIRECTS + 1):
            # Once another host has had a say in where we go, the token stays behind for good.
            trusted = trusted and self.trusts(url)
            if call.method != "GET" and not trusted:
                raise GitHubError(
                    f"{call} leads to {url.host}, which is not {self._forge.host}. Nothing was sent there."
                )
            response = self._send(call, url, trusted)
            if trusted:
                self.usage.count(response.headers)
            if not response.has_redirect_location:
                return response
            response.close()
            previous, url = url, url.join(response.headers["location"])
            if url.scheme not in ("https", previous.scheme):
                raise GitHubError(
                    f"{call} was redirected to an insecure address at {url.host}, which was not followed."
                )
        raise GitHubError(f"{call} was redirected more than {_REDIRECTS} times. Check GITHUB_API_URL and any proxy.")

    def _send(self, call: Call, url: httpx.URL, trusted: bool) -> httpx.Response:
        headers = dict(call.headers)
        if trusted and self._token:
            headers["Authorization"] = f"Bearer {self._token.secret}"
        with call.body.open("rb") if isinstance(call.body, Path) else nullcontext(call.body) as content:
            request = self._http.build_request(call.method, url, content=content, headers=headers)
            return self._http.send(request, stream=True)

    def _after_failure(self, call: Call, attempt: int, cause: str, sent: bool) -> None:
        """Wait for the next attempt, or raise if there may not be one."""
        if sent and call.method == "POST":
            raise Unconfirmed(f"{call} got no clear answer ({cause}). Run the command again to finish.")
        if attempt >= self._attempts:
            failed = f"failed {attempt} times" if attempt > 1 else "failed"
            raise GitHubError(f"{call} {failed} ({cause}). Check the network, then run the command again.")
        pacing.back_off(attempt)

    def _describe(self, error: httpx.RequestError) -> str:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise GitHubError(
                f"The certificate of {error.request.url.host} is not trusted. "
                "Point SSL_CERT_FILE at a PEM file that holds its authority's certificate."
            ) from None
        return "timed out" if isinstance(error, httpx.TimeoutException) else self._redact(str(error)).rstrip(".")

    def _complaint(self, response: httpx.Response) -> str:
        """What GitHub says is wrong. A proxy's or a storage host's page is not worth showing."""
        body = b""
        for chunk in response.iter_bytes():
            if len(body := body + chunk) > 1 << 16:
                break
        try:
            said = msgspec.json.decode(body, type=_Complaint)
        except (ValueError, msgspec.DecodeError):
            said = _Complaint()
        details = [
            item if isinstance(item, str) else str(item.get("message") or f"{item.get('field')} {item.get('code')}")
            for item in said.errors
        ]
        return self._redact(": ".join([said.message or response.reason_phrase, *details]))[:500].rstrip(".")

    def _redact(self, text: str) -> str:
        return text.replace(self._token.secret, "***") if self._token else text

    def _refusal(self, call: Call, status: int, message: str) -> GitHubError:
        if status not in (401, 403, 404):
            advice = ""
        elif self._token is None:
            advice = f"It may need a token. {tokens.advice(self._forge)}"
        elif status == 401:
            advice = f"Renew the token in {self._token.source}."
        elif status == 403:
            advice = f"Check the permissions of the token in {self._token.source}."
        else:
            advice = f"Check that it exists, and that the token in {self._token.source} can see {self._forge.slug}."
        kind = NotFound if status in (404, 410) else GitHubError
        return kind(f"GitHub answered {call} with {status} {message}. {advice}".strip(), status)


def _http_client(seconds: float) -> httpx.Client:
    authorities = os.environ.get("SSL_CERT_FILE")
    try:
        verify = ssl.create_default_context(cafile=authorities) if authorities else True
    except OSError as error:
        raise GitHubError(
            f"SSL_CERT_FILE names {authorities}, which is not a readable PEM file. Correct it."
        ) from error
    timeout, limits = httpx.Timeout(seconds, pool=None), httpx.Limits(max_connections=_CONNECTIONS)
    try:
        return httpx.Client(headers=_HEADERS, verify=verify, timeout=timeout, limits=limits)
    except (ImportError, ValueError, httpx.InvalidURL):
        # The cause quotes the proxy's address, which may hold a password.
        raise GitHubError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Name an HTTP one."
        ) from None


def _origin(url: str | httpx.URL) -> tuple[str, str, int | None]:
    parsed = httpx.URL(url)
    return parsed.scheme, parsed.host, parsed.port


def _copy(call: Call, response: httpx.Response, into: BinaryIO, limit: int) -> None:
    into.seek(0)
    into.truncate()
    deadline = time.monotonic() + LONGEST_ANSWER
    for chunk in response.iter_bytes():
        if into.tell() + len(chunk) > limit:
            raise TooLarge(f"The answer to {call} is over the limit of {limit:,} bytes.")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("too slow", request=response.request)
        into.write(chunk)
