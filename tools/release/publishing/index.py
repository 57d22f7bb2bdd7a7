"""Talking to a package index: reading its simple pages (PEP 503 and 691), and uploading through twine."""

import base64
import hashlib
import io
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

import msgspec
import requests
from msgspec.structs import replace
from pypi_simple import RepositoryPage, UnsupportedRepoVersionError
from requests.adapters import HTTPAdapter
from twine import auth, exceptions
from twine.package import PackageFile
from twine.repository import Repository
from urllib3 import Retry

from ..errors import ReleaseError, without_credentials
from . import signatures
from .distributions import Distribution, digest
from .targets import Target

CONNECT_SECONDS = 10
READ_SECONDS = 30
UPLOAD_SECONDS = 300
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_REDIRECTS = 5
_HOW_TO_LOG_IN = "Set TWINE_USERNAME and TWINE_PASSWORD (for PyPI, a token as the password), or use ~/.pypirc."

# twine logs what it is about to retry. Here the outcome is reported instead.
logging.getLogger("twine").addHandler(logging.NullHandler())


class Listed(msgspec.Struct):
    filename: str
    url: str
    hashes: dict[str, str] = {}
    size: int | None = None


class _Page(msgspec.Struct):
    files: list[Listed]


class _Impatient(HTTPAdapter):
    """twine sets no timeout, so an index that never answers would hang the release."""

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        options["timeout"] = UPLOAD_SECONDS if request.method == "POST" else (CONNECT_SECONDS, READ_SECONDS)
        return super().send(request, *args, **options)


class _Resolver(auth.Private):
    """twine's search for credentials, which never prompts. This one tells whether it ended at trusted publishing."""

    has_minted = False

    def make_trusted_publishing_token(self) -> str | None:
        token = super().make_trusted_publishing_token()
        self.has_minted |= token is not None
        return token


class Index:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._secrets: set[str] = set()
        self._resolver = _Resolver({"repository": target.url}, auth.CredentialInput(target.username, target.password))
        self._twine = Repository(target.url, None, None, disable_progress_bar=True)
        self._twine.set_certificate_authority(target.ca_cert)
        self._twine.set_client_certificate(target.client_cert)
        self._session = self._twine.session
        self._session.trust_env = not target.anonymous
        busy = [429, 500, 502, 503, 504]
        retry = Retry(
            total=2,
            read=0,
            status_forcelist=busy,
            backoff_factor=0.2,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, _Impatient(max_retries=retry))

    def close(self) -> None:
        self._twine.close()

    def files(self, name: str) -> dict[str, Listed]:
        """What the index itself holds of a package, by file name."""
        url = f"{self._target.index_url}{name}/"
        with self._explained(url):
            response = self._get(url)
            # An index that lacks a package may send pip on to PyPI. What is there is not here.
            if response.status_code in (404, 410) or response.is_redirect:
                return {}
            if not response.ok:
                raise self._refusal(f"{url} could not be read", response)
            try:
                listed = self._parse(response)
            except (ValueError, UnsupportedRepoVersionError) as error:
                raise ReleaseError(f"{url} is not a page of a package index. Name one with --index-url.") from error
        return {file.filename: replace(file, url=urljoin(response.url, file.url)) for file in listed}

    def is_same(self, listed: Listed, file: Distribution) -> bool:
        """Whether the index's file has our bytes: by the hash that it lists, else by downloading it."""
        for algorithm in ("sha256", "sha512", "sha384", "sha224", "sha1", "md5"):
            if algorithm in listed.hashes:
                return listed.hashes[algorithm].lower() == digest(file.path, algorithm)
        with self._explained(self._target.index_url):
            login = self._reader(listed.url)
            with self._session.get(listed.url, auth=login, stream=True) as response:
                if not response.ok:
                    raise self._refusal(f"The index's {listed.filename} could not be compared with ours", response)
                theirs = hashlib.sha256()
                for block in response.iter_content(1 << 20):
                    theirs.update(block)
        return theirs.hexdigest() == file.sha256

    def log_in(self) -> None:
        """Find the credentials now, so that their lack is known before anything is published."""
        _ = self._credentials

    @property
    def uses_trusted_publishing(self) -> bool:
        self.log_in()
        return self._resolver.has_minted

    def upload(self, file: Distribution, signed_by: Sequence[Path] = ()) -> None:
        """`signed_by` holds the file's attestations and its PGP signature."""
        self._session.auth = self._fresh_credentials()
        try:
            with self._explained(self._target.url), redirect_stdout(io.StringIO()):
                response = self._twine.upload(_package(file, signed_by), max_redirects=3)
        finally:
            self._session.auth = None
        if not 200 <= response.status_code < 300:
            raise self._refusal(f"{self._target.url} did not take {file.path.name}", response)

    def _fresh_credentials(self) -> tuple[str, str] | None:
        """A token from trusted publishing lasts 15 minutes. Asked again, twine replaces one that is near its end."""
        if self.uses_trusted_publishing:
            with self._explained(self._target.url):
                if token := self._resolver.make_trusted_publishing_token():
                    return self._login(auth.TOKEN_USERNAME, token)
        return self._credentials

    @cached_property
    def _credentials(self) -> tuple[str, str] | None:
        """As twine finds them: those given, else the keyring's, else by trusted publishing."""
        target = self._target
        if target.anonymous:
            return None
        username, password = target.username, target.password
        with self._explained(target.url), suppress(exceptions.NonInteractive):
            username = self._resolver.username
            password = self._resolver.password
        if not password and target.is_pypi:
            raise ReleaseError(f"There is no token for {target.url}. {_HOW_TO_LOG_IN}")
        if not username and not password:
            return None
        return self._login(username or auth.TOKEN_USERNAME, (password or "").strip("\r\n"))

    def _login(self, username: str, password: str) -> tuple[str, str]:
        """The pair to send. From now on, it is also kept out of messages."""
        secret, pair = password or username, f"{username}:{password}".encode()
        self._secrets |= {secret, quote(secret, safe=""), base64.b64encode(pair).decode()}
        # requests sends Latin-1, so this spelling puts UTF-8 on the wire.
        return username.encode().decode("latin-1"), password.encode().decode("latin-1")

    def _reader(self, url: str) -> tuple[str, str] | None:
        """Credentials go only to the server that takes the uploads, and reading PyPI needs none."""
        return self._credentials if _origin(url) == _origin(self._target.url) and not self._target.is_pypi else None

    def _get(self, url: str) -> requests.Response:
        """Follow redirects, but not to another host."""
        for _ in range(_REDIRECTS):
            headers = {"Accept": _ACCEPT, "Cache-Control": "max-age=0"}
            response = self._session.get(url, headers=headers, auth=self._reader(url), allow_redirects=False)
            onward = urljoin(url, response.headers.get("location", ""))
            if not response.is_redirect or urlsplit(onward).netloc != urlsplit(url).netloc:
                return response
            url = onward
        raise requests.TooManyRedirects("it redirects without end")

    @staticmethod
    def _parse(response: requests.Response) -> list[Listed]:
        if "json" in response.headers.get("content-type", ""):
            return msgspec.json.decode(response.content, type=_Page).files
        page = RepositoryPage.from_html(response.content, response.url)
        return [_listed_at(link.url) for link in page.links]

    def _refusal(self, what: str, response: requests.Response) -> ReleaseError:
        text = re.sub(r"(?s)<(head|style|script)\b.*?</\1>|<[^>]*>", " ", self._redact(response.text[:20_000]))
        said = " ".join(f"{response.status_code} {self._redact(response.reason or '')}: {text}".split())[:400]
        if response.status_code in (401, 403):
            advice = _HOW_TO_LOG_IN
        elif response.is_redirect or response.status_code in (404, 405):
            advice = "Check that the address is the one for uploads."
        elif response.status_code == 409 or "already exist" in said.lower():
            advice = f"It is not listed at {self._target.index_url}. If files are listed elsewhere, pass --index-url."
        else:
            advice = "Run the command again once that is put right."
        return ReleaseError(f"{what} ({said.rstrip(':. ')}). {advice}")

    @contextmanager
    def _explained(self, url: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause: BaseException = error
            while inner := cause.__cause__ or cause.__context__:
                cause = inner
            reason = self._redact(getattr(cause, "strerror", None) or str(cause))
            raise ReleaseError(
                f"Cannot reach the index at {url} ({reason}). Check the address and the network, "
                "and run the command again."
            ) from None
        except exceptions.TwineException as error:
            raise ReleaseError(self._redact(f"twine cannot publish to {url}: {error}")) from None

    def _redact(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return without_credentials(text)


def _package(file: Distribution, signed_by: Sequence[Path]) -> PackageFile:
    package = PackageFile.from_filename(str(file.path), None)
    if attestations := [str(path) for path in signed_by if signatures.is_attestation(path)]:
        package.add_attestations(attestations)
    if Path(package.signed_filename) in signed_by:
        package.add_gpg_signature(package.signed_filename, package.signed_basefilename)
    return package


def _listed_at(link: str) -> Listed:
    """As for pip, the file's name is the end of its address, whatever the link's text says."""
    url, _, fragment = link.partition("#")
    algorithm, _, value = fragment.partition("=")
    name = unquote(urlsplit(url).path.rpartition("/")[2])
    return Listed(name, url, {algorithm: value} if value else {})


def _origin(url: str) -> tuple[str, str]:
    return urlsplit(url)[:2]
