"""What a job's name says: which jobs are shards of one, and which a pattern means."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache

_NAMED_SHARD = re.compile(
    r"(?<![a-z])(?:shard|split|chunk|partition|part|slice|group)[ _=:#-]*\d+(?:(?: ?/ ?|[ _-]of[ _-])\d+)?(?![\w.])",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"(?<![\w./])(\d{1,3})(?:/|[ -]of[ -])(\d{1,3})(?![\w./])")
# PyTorch's `(config, shard, shards, runner)`. The runner can change with the shard.
_MATRIX = re.compile(r"(?:(?<=\()|(?<=, ))(\d{1,2}), (\d{1,2})(?:, [^()]*)?(?=\))")
_WHOLE_NUMBER = re.compile(r"(?<![a-z\d.])\d+(?![\w.])", re.IGNORECASE)
_USUAL_SHARDS = 10


@cache
def shard_group(job: str) -> str:
    """The name that all shards of a job share."""

    def unless_too_high(found: re.Match[str]) -> str:
        return "*" if int(found[1]) <= int(found[2]) else found[0]

    return _MATRIX.sub(unless_too_high, _FRACTION.sub(unless_too_high, _NAMED_SHARD.sub("*", job)))


@cache
def possible_shard_group(job: str) -> str:
    """The name shared by jobs that may be shards of one: in `test (2)`, the number could also be a version."""
    return _WHOLE_NUMBER.sub("*", shard_group(job))


def may_be_shards(job: str, other: str, count: int) -> bool:
    """For two of a group of `count`. Shards are numbered from the start, unlike versions such as Node 18 and 20."""
    pairs = zip(_WHOLE_NUMBER.findall(job), _WHOLE_NUMBER.findall(other), strict=False)
    return all(one == two or max(int(one), int(two)) <= max(count, _USUAL_SHARDS) for one, two in pairs)


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern means this name, with or without its workflow. Only `*` is special."""
    names = (name, name.partition(" / ")[2] or name)
    return any(fnmatchcase(each, re.sub(r"[\[?]", r"[\g<0>]", pattern)) for pattern in patterns for each in names)
