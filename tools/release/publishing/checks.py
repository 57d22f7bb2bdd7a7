"""What can be told of an sdist or a wheel without installing it: is it whole, and would PyPI take it?"""

import base64
import csv
import hashlib
import io
import logging
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from packaging.metadata import RawMetadata
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version

from .distributions import Distribution

_PYPI_PLATFORM = re.compile(
    r"any|win32|win_(amd64|arm64|ia64)|linux_armv[67]l|manylinux(1|2010|2014)_\w+"
    r"|(manylinux|musllinux|macosx|ios|pyodide|pyemscripten)_\d+_\d+_\w+|android_\d+_\w+"
)
DAMAGE = (OSError, EOFError, KeyError, ValueError, csv.Error, zlib.error, zipfile.BadZipFile, tarfile.TarError)
REPAIR = "Replace it with what `auditwheel repair` makes of it, or set `wheel-command` under [build] and build again."


@dataclass(frozen=True)
class Problem:
    file: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}: {self.message}" if self.file else self.message


def metadata(file: Distribution) -> RawMetadata:
    from twine.package import PackageFile

    return PackageFile.from_filename(str(file.path), None).metadata


def requirements(file: Distribution) -> list[Requirement]:
    return [Requirement(line) for line in metadata(file).get("requires_dist", [])]


def refused_platforms(file: Distribution) -> list[str]:
    """The platform tags of a wheel that PyPI does not take."""
    return sorted({tag.platform for tag in file.tags if not _PYPI_PLATFORM.fullmatch(tag.platform)})


def problems(file: Distribution, *, pypi_rules: bool = False, repair: str = REPAIR) -> list[Problem]:
    """What is wrong with a file. `repair` is the advice for a Linux wheel that is not portable."""
    from twine.exceptions import TwineException

    try:
        found = [*_damage(file), *_mismatches(file), *_twine_check(file)]
        if pypi_rules:
            found += _pypi_refusals(file, repair)
    except (TwineException, *DAMAGE) as error:
        found = [f"It cannot be read ({str(error).rstrip('.')}). Build it again."]
    return [Problem(file.path.name, message) for message in found]


def _damage(file: Distribution) -> Iterator[str]:
    if not file.is_wheel:
        with tarfile.open(file.path) as sdist:
            sdist.getmembers()
        return
    with zipfile.ZipFile(file.path) as wheel:
        names = [name for name in wheel.namelist() if not name.endswith("/")]
        records = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/RECORD", name)]
        if len(records) != 1:
            raise ValueError("a wheel has one .dist-info folder with a RECORD")
        recorded = {row[0]: row[1] for row in csv.reader(wheel.read(records[0]).decode().splitlines()) if row[1:]}
        for name in sorted({*names, *recorded}):
            if name.startswith(records[0]) or name.endswith("/"):
                continue
            algorithm, _, expected = recorded.get(name, "").partition("=")
            if name not in names or not expected or _record_digest(wheel, name, algorithm) != expected.rstrip("="):
                yield f"{name} is not as the wheel's RECORD lists it. Build it again."
                return


def _record_digest(wheel: zipfile.ZipFile, name: str, algorithm: str) -> str:
    digest = hashlib.new(algorithm)
    with wheel.open(name) as content:
        while block := content.read(1 << 20):
            digest.update(block)
    return base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")


def _mismatches(file: Distribution) -> Iterator[str]:
    inside = metadata(file)
    name, version = inside["name"], inside["version"]
    if (canonicalize_name(name), canonicalize_version(version)) != (file.name, canonicalize_version(file.version)):
        yield f"Its metadata says {name} {version}, unlike its name. Build it again instead of renaming it."


def _twine_check(file: Distribution) -> Iterator[str]:
    from twine.commands.check import check

    said = io.StringIO()
    handler, logger = logging.StreamHandler(said), logging.getLogger("twine")
    handler.setLevel(logging.ERROR)
    logger.addHandler(handler)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            failed = check([str(file.path)])
    finally:
        logger.removeHandler(handler)
    if failed:
        yield f"twine's check failed: {' '.join(said.getvalue().split())}"


def _pypi_refusals(file: Distribution, repair: str) -> Iterator[str]:
    if local := Version(file.version).local:
        yield f"PyPI refuses a local version (+{local}). Build from a tagged commit, or drop that part."
    for platform in refused_platforms(file):
        advice = repair if platform.startswith("linux_") else "Build it for a platform that PyPI knows, or remove it."
        yield f"PyPI refuses the platform tag {platform}. {advice}"
    for requirement in requirements(file):
        if requirement.url:
            yield f"PyPI refuses a requirement by URL ({requirement.name}). Require a released version."
    inside = metadata(file)
    for classifier in inside.get("classifiers", []):
        if classifier.startswith("Private ::"):
            yield f"PyPI refuses the classifier {classifier!r}, which marks a package as not for upload."
    if len(inside.get("summary", "")) > 512:
        yield "PyPI refuses a summary of over 512 characters. Shorten `description`."
