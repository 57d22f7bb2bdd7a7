"""Where files are published, and as whom. Credentials are parted from the address here, before anything shows it."""

import os
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit, urlunsplit

from ..errors import ReleaseError
from ..settings import Settings
from .options import PublishSettings

_PYPI_INDEXES = {"upload.pypi.org": "https://pypi.org/simple/", "test.pypi.org": "https://test.pypi.org/simple/"}


@dataclass(frozen=True)
class Target:
    url: str
    """Takes uploads. Like `index_url`, it is safe to show."""
    index_url: str
    """Lists the files, as pip's `--index-url`."""
    pypi_rules: bool = True
    anonymous: bool = False
    """Send no credentials, whatever the user has set up."""
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca_cert: str | None = None
    client_cert: str | None = None
    max_file_mib: int = PublishSettings().max_file_mib
    """One of PyPI's rules."""

    @property
    def is_pypi(self) -> bool:
        return urlsplit(self.url).hostname in _PYPI_INDEXES


def find_target(
    settings: Settings,
    *,
    repository: str | None = None,
    repository_url: str | None = None,
    index_url: str | None = None,
    pypi_rules: bool | None = None,
) -> Target:
    """The repository that the arguments name, else twine's variables, else the settings, else PyPI."""
    from twine import exceptions, utils

    table = settings.table("publish", PublishSettings)
    configured = table.repository_url, table.repository
    from_variables = os.environ.get("TWINE_REPOSITORY_URL"), os.environ.get("TWINE_REPOSITORY")
    if repository_url == "" or repository == "":
        raise ReleaseError("The repository is empty, perhaps from a variable that is not set. Name one.")
    address, section = next(filter(any, [(repository_url, repository), from_variables]), configured)
    if (address, section) == configured:
        index_url = index_url or table.index_url
    if not address and section and "://" in section:
        raise ReleaseError("`repository` names a section of ~/.pypirc. Give an address as `repository-url`.")
    try:
        config = {} if address else utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, section or "pypi")
    except exceptions.TwineException as error:
        raise ReleaseError(f"{str(error).splitlines()[0]} Correct that file, or pass --repository-url.") from None
    except (KeyError, ValueError):
        raise ReleaseError(f"The section [{section}] of ~/.pypirc needs the address as `repository`.") from None

    url, username, password = _split(address or config["repository"] or "")
    url = utils.normalize_repository_url(url)
    index, index_username, index_password = _split(index_url or _index_of(url))
    if urlsplit(url).hostname in ("pypi.org", "pypi.python.org"):
        raise ReleaseError(f"{url} takes no uploads. Use {utils.DEFAULT_REPOSITORY}, which is the default.")
    rules = table.pypi_rules if pypi_rules is None else pypi_rules
    return Target(
        url,
        index.rstrip("/") + "/",
        pypi_rules=rules or urlsplit(url).hostname in _PYPI_INDEXES,
        username=username or os.environ.get("TWINE_USERNAME") or config.get("username") or index_username,
        password=password or os.environ.get("TWINE_PASSWORD") or config.get("password") or index_password,
        ca_cert=os.environ.get("TWINE_CERT") or config.get("ca_cert") or os.environ.get("SSL_CERT_FILE"),
        client_cert=config.get("client_cert"),
        max_file_mib=table.max_file_mib,
    )


def _split(address: str) -> tuple[str, str | None, str | None]:
    """An address without its credentials, and those. The error never quotes it, since it may hold a token."""
    try:
        parts = urlsplit(address.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        valid = valid and "@" not in parts.path and not parts.query and not parts.fragment
    except ValueError:
        valid = False
    if not valid:
        raise ReleaseError(
            "The index's address must look like https://host/path/, with no query. "
            "Put credentials in TWINE_USERNAME and TWINE_PASSWORD, or percent-encode them in the address."
        )
    url = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path or "/", "", ""))
    return url, unquote(parts.username or "") or None, unquote(parts.password or "") or None


def _index_of(url: str) -> str:
    known = _PYPI_INDEXES.get(urlsplit(url).hostname or "")
    return known or url.rstrip("/").removesuffix("/legacy") + "/simple/"
