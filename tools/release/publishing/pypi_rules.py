"""What PyPI refuses in a file that is otherwise sound. It says so only at the upload, when the tag is already out."""

import re
import tarfile
import zipfile
from collections.abc import Iterator
from email.utils import parseaddr
from urllib.parse import urlsplit

from packaging.metadata import RawMetadata
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from .distributions import Distribution

REPAIR = "Replace it with what `auditwheel repair` makes of it, or set `wheel-command` under [build] and build again."
_LONGEST_SUMMARY = 512
_LONGEST_LABEL = 32
_LINUX = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_PLATFORM = re.compile(
    rf"""
    any | win32 | win_(amd64|arm64|ia64) | linux_armv[67]l
    | manylinux(1|2010)_(x86_64|i686)
    | manylinux2014_({_LINUX}|ppc64)
    | manylinux_\d+_\d+_({_LINUX}|ppc64|riscv64)
    | musllinux_\d+_\d+_({_LINUX}|riscv64)
    # From macOS 11 on, a tag has no minor version. The release after 15 was 26.
    | macosx_(10_\d+|(1[1-5]|2[6-9]|[3-9]\d)_0)_(x86_64|arm64|universal2?|intel|i386|ppc|ppc64|fat|fat3|fat64)
    | ios_\d+_\d+_(arm64|x86_64)_(iphoneos|iphonesimulator)
    | android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)
    | pyemscripten_\d+_\d+_wasm32
    """,
    re.VERBOSE,
)


def refusals(file: Distribution, metadata: RawMetadata, repair: str) -> Iterator[str]:
    """Each is a sentence that starts with "PyPI refuses", and the cure. `repair` is that for a plain Linux wheel."""
    found = [
        *_in_name(file, repair),
        *_in_requirements(metadata),
        *_in_classifiers(metadata),
        *_in_addresses(metadata),
        *_in_licence(file, metadata),
    ]
    if len(metadata.get("summary", "")) > _LONGEST_SUMMARY:
        found.append(f"a summary of over {_LONGEST_SUMMARY} characters. Shorten `description`.")
    return (f"PyPI refuses {what}" for what in found)


def refused_platforms(file: Distribution) -> list[str]:
    """The platform tags of a wheel that PyPI does not take."""
    return sorted({tag.platform for tag in file.tags if not _PLATFORM.fullmatch(tag.platform)})


def _in_name(file: Distribution, repair: str) -> Iterator[str]:
    if local := Version(file.version).local:
        yield f"a local version (+{local}). Build from a tagged commit, or drop that part."
    for platform in refused_platforms(file):
        advice = "Build it for a platform that PyPI knows, or remove it."
        if platform.startswith("linux_"):
            advice = repair
        elif re.match(r"macosx_(?!10_)\d+_[1-9]", platform):
            advice = "Build it with a MACOSX_DEPLOYMENT_TARGET that ends in .0."
        yield f"the platform tag {platform}. {advice}"
    name = file.name.replace("-", "_")
    start = f"{name}-" if file.is_wheel else f"{name}-{file.version}.tar.gz"
    if not file.path.name.startswith(start):
        yield f"a file name that is not normalized, as {start} is. Build it with a newer backend."


def _in_requirements(metadata: RawMetadata) -> Iterator[str]:
    lines = [
        *metadata.get("requires_dist", []),
        *metadata.get("provides_dist", []),
        *metadata.get("obsoletes_dist", []),
    ]
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            yield f"the invalid requirement {line!r}. Correct it."
            continue
        if requirement.url:
            yield f"a requirement by URL ({requirement.name}). Require a released version."


def _in_classifiers(metadata: RawMetadata) -> Iterator[str]:
    from trove_classifiers import classifiers, deprecated_classifiers

    for name in metadata.get("classifiers", []):
        if name.startswith("Private ::"):
            yield f"the classifier {name!r}, which marks a package as not for upload."
        elif successors := deprecated_classifiers.get(name):
            yield f"the deprecated classifier {name!r}. Use {' or '.join(map(repr, successors))}."
        elif name in deprecated_classifiers:
            yield f"the deprecated classifier {name!r}. Remove it."
        elif name not in classifiers:
            yield f"the unknown classifier {name!r}. Correct it, or upgrade trove-classifiers if it is new."


def _in_addresses(metadata: RawMetadata) -> Iterator[str]:
    labelled = metadata.get("project_urls", {})
    for label in labelled:
        if not 0 < len(label) <= _LONGEST_LABEL:
            yield f"the URL label {label!r}. Give it 1 to {_LONGEST_LABEL} characters."
    unlabelled = filter(None, [metadata.get("home_page"), metadata.get("download_url")])
    for url in [*labelled.values(), *unlabelled]:
        if not _is_web_address(url):
            yield f"the URL {url!r}. Write it in full, starting with https://."
    for field in filter(None, [metadata.get("author_email"), metadata.get("maintainer_email")]):
        # PyPI checks only the address that this function finds, even where the field lists several.
        address = parseaddr(field)[1]
        if address and (fault := _email_fault(address)):
            yield f"the email address {address!r}. {fault}"


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and not re.search(r"\s", parts.netloc)


def _email_fault(address: str) -> str | None:
    import email_validator

    try:
        email_validator.validate_email(address, check_deliverability=False)
    except email_validator.EmailNotValidError as error:
        return str(error)
    return None


def _in_licence(file: Distribution, metadata: RawMetadata) -> Iterator[str]:
    if metadata.get("license") and metadata.get("license_expression"):
        yield "both License and License-Expression. Keep only the expression."
    if not (declared := metadata.get("license_files")):
        return
    if file.is_wheel:
        with zipfile.ZipFile(file.path) as wheel:
            present = {name.partition(".dist-info/licenses/")[2] for name in wheel.namelist()}
    else:
        with tarfile.open(file.path) as sdist:
            present = {name.partition("/")[2] for name in sdist.getnames()}
    for name in declared:
        if name not in present:
            yield f"a License-File that the archive lacks ({name}). Have the backend include it."
