"""Comparing, stepping and spelling versions.

Versions stay text here, so that `2025.01.0` keeps its zero and a forced `1.0-SNAPSHOT` can be read back.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from packaging.version import InvalidVersion, Version

from ..errors import ReleaseError

PARTS = ("major", "minor", "patch")
STEPS = (*PARTS, "rc", "dev")
PEP440 = (
    r"(?:\d+!)?\d+(?:\.\d+)*"
    r"(?i:[-_.]?(?:alpha|beta|preview|pre|rc|a|b|c)(?:[-_.]?\d+)?(?![a-z]))?"
    r"(?i:[-_.]?(?:post|rev|r)(?:[-_.]?\d+)?(?![a-z]))?"
    r"(?i:[-_.]?dev(?:[-_.]?\d+)?(?![a-z]))?"
)
"""A public version, where other text may follow it directly: `name-1.0rc1.tar.gz`."""
WORD = r"\d(?:[\w.+!-]{0,80}\w)?"
"""Anything that starts like a version, where it is a whole value."""
_NUMBERS = re.compile(r"(?:\d+!)?(\d+)(?:\.(\d+))?(?:\.(\d+))?")
_SEMVER_PHASES = {"a": "alpha", "b": "beta", "rc": "rc"}


@lru_cache(maxsize=4096)
def parsed(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def same(one: str, other: str) -> bool:
    return one == other or (parsed(one) is not None and parsed(one) == parsed(other))


def order(text: str) -> Version:
    """A sort key. What is not PEP 440 counts as a preview of its numbers."""
    return parsed(text) or Version("{}.{}.{}.dev0".format(*numbers(text)))


def numbers(text: str) -> tuple[int, int, int]:
    match = _NUMBERS.match(text)
    major, minor, patch = map(int, match.groups("0")) if match else (0, 0, 0)
    return major, minor, patch


def is_placeholder(text: str) -> bool:
    """Whether this is what projects write where the build fills in the real version."""
    return numbers(text) == (0, 0, 0) or numbers(text)[0] in (99, 999, 9999)


def is_development(text: str) -> bool:
    """Whether this is what a branch says between releases: `1.3.dev0`, `1.2+dev` or `1.3-SNAPSHOT`."""
    version = order(text)
    return version.is_devrelease or bool(re.search("dev|git|snapshot|unreleased", version.local or ""))


def suffix(text: str) -> str:
    """What follows the numbers: `rc1` of `1.2.0rc1`."""
    return re.sub(r"^(?:\d+!)?\d+(?:\.\d+)*", "", text)


def requested(text: str, current: str | None, *, force: bool = False, offer_force: bool = False) -> str:
    """The version that a user means by `text`: a version, with or without `v`, or one of `STEPS`."""
    if text in STEPS:
        if current is None:
            raise ReleaseError(f"There is no version yet to take a {text} step from. Name the version: 0.1.0.")
        return _step(current, text) if text in PARTS else _preview(current, text)
    version = text.strip().lower().removeprefix("v")
    writable = version.isascii() and re.fullmatch(WORD, version)
    if writable and parsed(version):
        return version
    if writable and force:
        return text.strip().lstrip("vV")
    otherwise = (
        "pass --force to write it anyway" if writable and offer_force else "name a step: major, minor, patch, rc or dev"
    )
    raise ReleaseError(f"{text!r} is not a version. Write it as in PEP 440 (0.6.1, 0.7.0rc1), or {otherwise}.")


def spell(kind: str, version: str, found: str) -> str:
    """What belongs in a placeholder of this kind, which now holds `found`."""
    major, minor, patch = numbers(version)
    # A series is padded as it was. From October to December that doesn't show, and the version decides.
    model = version if numbers(found)[1] >= 10 else found
    match kind:
        case "version":
            return version
        case "normalized":
            return str(parsed(version) or version)
        case "semver":
            return _semver(version)
        case "series":
            return _padded((major, minor), like=model)
        case "next-minor":
            return _padded((major, minor + 1), like=model) + ".0" * (found.count(".") - 1)
        case "next-major":
            return f"{major + 1}" + ".0" * found.count(".")
        case _:
            return str((major, minor, patch)[PARTS.index(kind)])


def _step(current: str, step: str) -> str:
    """The next version at this step. A preview of that very version, such as 0.7.0rc1, becomes final."""
    place, parts = PARTS.index(step), list(numbers(current))
    if not _is_preview(current) or any(parts[place + 1 :]):
        parts[place:] = [parts[place] + 1] + [0] * (2 - place)
    epoch = order(current).epoch
    return (f"{epoch}!" if epoch else "") + _padded(parts, like=current)


def _is_preview(text: str) -> bool:
    """Whether it comes before the final version with its numbers. `1.2.post0.dev0` and `1.2+dev` come after."""
    return order(text) < Version(order(text).base_version)


def _preview(current: str, step: str) -> str:
    """The next release candidate or development version. After a final version, it is one of the next patch."""
    version = order(current)
    base = current.removesuffix(suffix(current))
    if step == "dev" and version.dev is not None and parsed(current):
        return base + suffix(version.public).removesuffix(f".dev{version.dev}") + f".dev{version.dev + 1}"
    if not _is_preview(current):
        return _step(current, "patch") + ("rc1" if step == "rc" else ".dev0")
    phase, serial = version.pre or ("", 0)
    if step == "dev":
        return f"{base}{phase}{serial + 1}.dev0" if phase else f"{base}.dev0"
    if phase != "rc":
        return f"{base}rc1"
    leads_to_it = version.is_devrelease and not version.is_postrelease
    return f"{base}rc{serial if leads_to_it else serial + 1}"


def _padded(parts: Sequence[int], like: str) -> str:
    """The numbers, with leading zeros where `like` has them."""
    match = _NUMBERS.match(like)
    written = match.groups("") if match else ("", "", "")
    widths = (len(text) if text.startswith("0") else 1 for text in written)
    return ".".join(f"{part:0{width}}" for part, width in zip(parts, widths, strict=False))


def _semver(text: str) -> str:
    """npm and Cargo refuse `0.7.0rc1`. They take `0.7.0-rc.1`, which PEP 440 reads as the same version."""
    version = parsed(text)
    if version is None or re.fullmatch(r"(?:(?:0|[1-9]\d*)\.){2}(?:0|[1-9]\d*)-[a-z][a-z\d.]*", text):
        return text
    if version.epoch or len(version.release) > 3:
        raise ReleaseError(f"{text} has no SemVer spelling, which npm and Cargo need. Use at most three numbers.")
    phases = [f"{_SEMVER_PHASES[version.pre[0]]}.{version.pre[1]}"] if version.pre else []
    phases += [f"{name}.{n}" for name, n in (("post", version.post), ("dev", version.dev)) if n is not None]
    preview = "-" + ".".join(phases) if phases else ""
    return "{}.{}.{}".format(*numbers(text)) + preview + (f"+{version.local}" if version.local else "")
