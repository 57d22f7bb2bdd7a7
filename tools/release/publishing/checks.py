"""What can be told of an sdist or a wheel without installing it: is it whole, and would PyPI take it?"""

import csv
import io
import logging
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from installer.records import InvalidRecordEntry, RecordEntry, parse_record_file
from installer.sources import WheelFile
from packaging.metadata import RawMetadata
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, canonicalize_version

from .distributions import Distribution
from .pypi_rules import REPAIR, refusals

DAMAGE = (OSError, EOFError, KeyError, ValueError, csv.Error, zlib.error, zipfile.BadZipFile, tarfile.TarError)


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


def problems(file: Distribution, *, pypi_rules: bool = False, repair: str = REPAIR) -> list[Problem]:
    """What is wrong with a file. `repair` is the advice for a Linux wheel that is not portable."""
    from twine.exceptions import TwineException

    try:
        found = [*_damage(file), *_mismatches(file), *_twine_check(file)]
        if pypi_rules:
            found += refusals(file, metadata(file), repair)
    except (TwineException, InvalidRecordEntry, *DAMAGE) as error:
        found = [f"It cannot be read ({str(error).rstrip('.')}). Build it again."]
    return [Problem(file.path.name, message) for message in found]


def _damage(file: Distribution) -> Iterator[str]:
    if not file.is_wheel:
        with tarfile.open(file.path) as sdist:
            sdist.getmembers()
        return
    with WheelFile.open(file.path) as wheel:
        if name := next(_unlike_the_record(wheel), None):
            yield f"{name} is not as the wheel's RECORD lists it. Build it again."


def _unlike_the_record(wheel: WheelFile) -> Iterator[str]:
    """installer's own `validate_record` overlooks a file that is listed and missing."""
    record = f"{wheel.dist_info_dir}/RECORD"
    missing = {row[0] for row in parse_record_file(filter(None, wheel.read_dist_info("RECORD").splitlines()))}
    for row, content, _ in wheel.get_contents():
        entry = RecordEntry.from_elements(*row)
        missing.discard(entry.path)
        is_intact = entry.hash_ is not None and entry.validate_stream(content)
        if not is_intact and not entry.path.startswith(record):
            yield entry.path
    yield from sorted(name for name in missing if not name.endswith("/"))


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
