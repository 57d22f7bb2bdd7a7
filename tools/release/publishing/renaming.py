"""Giving a built wheel another package name. Its modules stay as they are, so it is imported as before."""

import base64
import csv
import hashlib
import io
import re
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from .distributions import Distribution

_HEADER = re.compile(r"^(Name|Requires-Dist):[ \t]*(.*(?:\n[ \t].*)*)", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Renamed:
    name: str
    version: str


def rename_wheel(wheel: Distribution, packages: Mapping[str, Renamed], folder: Path) -> Distribution:
    """Write a copy to `folder` under its name in `packages`. A requirement on one of those becomes an exact pin."""
    stem = canonicalize_name(packages[wheel.name].name).replace("-", "_")
    target = folder / f"{stem}-{wheel.path.name.partition('-')[2]}"
    with zipfile.ZipFile(wheel.path) as old, zipfile.ZipFile(target, "w") as new:
        info = next(name for name in old.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)).split("/")[0]
        metadata = _metadata(old.read(f"{info}/METADATA"), packages)
        for member in old.infolist():
            entry = zipfile.ZipInfo(_moved(member.filename, info, stem), member.date_time)
            entry.external_attr, entry.create_system = member.external_attr, member.create_system
            entry.compress_type, entry.file_size = member.compress_type, member.file_size
            if member.filename == f"{info}/METADATA":
                new.writestr(entry, metadata)
            elif member.filename == f"{info}/RECORD":
                new.writestr(entry, _record(old.read(member), metadata, info, stem))
            else:
                with old.open(member) as content, new.open(entry, "w") as copy:
                    shutil.copyfileobj(content, copy)
    return Distribution.at(target)


def _moved(path: str, info: str, stem: str) -> str:
    """A member's new path. Two folders are named after the package: the `.dist-info` one, `info`, and `.data`."""
    if path.partition("/")[0] not in (info, info.removesuffix(".dist-info") + ".data"):
        return path
    return f"{stem}-{path.partition('-')[2]}"


def _metadata(data: bytes, packages: Mapping[str, Renamed]) -> bytes:
    def rewrite(header: re.Match[str]) -> str:
        requirement = Requirement(header[2].replace("\n", ""))
        renamed = packages.get(canonicalize_name(requirement.name))
        if renamed is None:
            return header[0]
        if header[1].lower() == "name":
            return f"Name: {renamed.name}"
        requirement.name = renamed.name
        requirement.specifier = SpecifierSet(f"=={renamed.version}")
        requirement.url = None
        return f"Requires-Dist: {requirement}"

    headers, gap, description = data.decode().replace("\r\n", "\n").partition("\n\n")
    return (_HEADER.sub(rewrite, headers) + gap + description).encode()


def _record(data: bytes, metadata: bytes, info: str, stem: str) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(metadata).digest()).decode().rstrip("=")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for path, *rest in filter(None, csv.reader(data.decode().splitlines())):
        if path == f"{info}/METADATA":
            rest = [f"sha256={digest}", str(len(metadata))]
        writer.writerow([_moved(path, info, stem), *rest])
    return text.getvalue()
