"""What a branch's name says about the releases that it is for: `8.4.x`, `release/8.4.2` or `stable`."""

import re

from packaging.version import Version

from .. import templates
from ..templates import Values

_USUAL_WORD = re.compile(
    r"v|r|x|bx|0|rel|releases?|maint(enance)?|stable|support|branch|series|lts|version"
    r"|(bug|hot)?fix(es)?|patch(es)?|backports?"
)
_LONG_LIVED = re.compile(
    r"stable|releases?|maint(enance)?|prod(uction)?|lts|main|master"
    r"|(releases?|maint(enance)?)[/_-](stable|latest|current|lts)|(stable|latest|current)[/_-]release"
)
_TOPIC = re.compile(r"(fix|patch)[/_-][\d.]+")
_SEPARATORS = {".": "", "_": ":_", "-": ":-"}


def templates_for(name: str, values: Values) -> list[str]:
    """The templates that give `name` for this release, those for a whole series first. Each holds its version."""
    escaped = templates.escape(name)
    for group in values.groups:
        for part in ("version", "series"):
            escaped = _replaced(escaped, f"{{{group}.{part}}}", values) or escaped
    series = [f"{{series{separator}}}" for separator in _SEPARATORS.values()]
    whole = [f"{{version{separator}}}" for separator in _SEPARATORS.values()]
    found = (
        _replaced(escaped, form, values) for form in (*series, "{series}.0", *whole, "{series}.{patch}", "{major}")
    )
    return list(dict.fromkeys(template for template in found if template))


def is_usual(template: str) -> bool:
    """Whether the rest of the name is what people call a release branch, unlike `merge-{version}-into-main`."""
    words = re.findall(r"[a-z]+|\d+", re.sub(r"\{[^}]*\}", " ", template).lower())
    return all(map(_USUAL_WORD.fullmatch, words))


def is_long_lived(name: str) -> bool:
    """Whether it is a usual name for a branch that passes from one series to the next."""
    return _LONG_LIVED.fullmatch(name) is not None


def is_per_version(template: str) -> bool:
    names = {placeholder.name for placeholder in templates.placeholders(template) if placeholder.group is None}
    return bool(names & {"version", "patch"})


def names_series(template: str) -> bool:
    """Whether a branch of this name is for one series only, unlike `stable` or `2.x`."""
    names = {placeholder.name for placeholder in templates.placeholders(template) if placeholder.group is None}
    return bool(names & {"version", "series", "minor"})


def may_be_for(name: str, version: Version) -> bool:
    """Whether, by its name alone, a branch may hold work for `version`: it is its series', or an earlier patch's."""
    if is_long_lived(name):
        return True
    if _TOPIC.fullmatch(name):
        return False
    match = re.search(r"\d+([._-]\d+)*", name)
    if match is None or not is_usual(re.sub(r"\d+((a|b|rc)\d+)?", " ", name)):
        return False
    numbers = tuple(int(number) for number in re.findall(r"\d+", match[0]))
    ours = (version.major, version.minor, version.micro)
    if len(numbers) == 1:
        return numbers == ours[:1] and name.lower().endswith("x")
    return numbers[:2] == ours[:2] and numbers[2:3] <= ours[2:]


def _replaced(name: str, form: str, values: Values) -> str | None:
    """`name` with `form` in place of what it gives, where that is a whole run of numbers."""
    text = re.escape(templates.fill(form, values))
    whole_run = rf"(?<![\d{{])(?<!\d[._-]){text}(?!\d|[._]\d|-\d+(?![\d.])|(a|b|rc)\d)"
    replaced, count = re.subn(whole_run, form, name, count=1)
    return replaced if count else None
