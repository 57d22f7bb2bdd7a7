"""What a path says about a file: whose it is, and what it is for."""

import re

_THEIRS = re.compile(
    r"(^|/)(_?vendor(ed)?|vendored[-_][^/]*|third[-_]?party|3rd[-_]?party|_?extern(als?)?|deps|node_modules|site-packages"
    r"|\.?venv|\.[nt]ox|[^/]*\.(egg|dist)-info)/",
    re.IGNORECASE,
)
_BINARY = re.compile(r"\.(png|jpe?g|gif|ico|svg|pdf|gz|zip|whl|so|pyc|npy|npz|pkl|pt|mp4|ttf|woff2?|map|min\.js)$")
_TESTS = re.compile(r"(^|/)(tests?|testing|testdata|test[-_]data|_*fixtures?_*|__tests__|e2e)/|(^|/)test_[^/]*\.py$")
_SIDE = re.compile(
    r"(^|/)(examples|samples|demos|templates|tutorials|benchmarks|docs?|website|[^/]*\{\{[^/]*)/"
    # In the singular, these are also the names of packages.
    r"|^(example|sample|demo|template)/(.*/)?(setup\.py|[^/]*\.(toml|json|cfg))$"
)
_SPHINX = re.compile(r"(^|/)(docs?|documentation|sphinx)/(\w+/)?conf\.py$")
_LOCK = re.compile(r"(\.lock|[-.]lock\.(json|ya?ml)|(^|/)(npm-shrinkwrap\.json|go\.sum|pylock[^/]*\.toml))$")
_PROSE = re.compile(
    r"\.(mdx?|markdown|rst|adoc|ipynb|html?|tex|bib|pot?|csv|tsv|log|patch|diff)$"
    r"|(^|/)(readme|change(s|log)|history|news|release[-_]?notes|releases|notice|licen[cs]e)(\.txt)?$"
    r"|(^|/)(changelog|release[-_]?notes|ISSUE_TEMPLATE)[^/]*/|(^|/)change(s|log)\.(json|ya?ml|toml|xml)$",
    re.IGNORECASE,
)
_CHANGELOG = re.compile(
    r"(^|/)(change(s|log)s?|history|news|release[-_]?(notes|history)|releases|whats[-_]?new)"
    r"([-_.][^/]*)?(/|$)",
    re.IGNORECASE,
)
_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Cargo\.toml|package\.json|Pipfile|environment[^/]*\.ya?ml"
    r"|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]*\.(txt|in))$"
)
_SCRIPT = re.compile(
    r"\.(sh|bash|zsh|bat|cmd|ps1|ya?ml|mk|env|cmake|properties|dockerfile)$"
    r"|(^|/)((gnu)?makefile|justfile|jenkinsfile|(docker|container)file[^/]*|cmakelists\.txt|[^/.]+)$",
    re.IGNORECASE,
)


def is_searched(path: str) -> bool:
    return path.isprintable() and not (_THEIRS.search(path) or _BINARY.search(path) or path == "rlrelease.toml")


def is_test(path: str) -> bool:
    return bool(_TESTS.search(path))


def is_aside(path: str) -> bool:
    """Whether a project declared here is a fixture or an example, and not something that is released."""
    return is_test(path) or bool(_SIDE.search(path))


def is_sphinx(path: str) -> bool:
    return bool(_SPHINX.search(path)) and not is_test(path)


def is_lock_file(path: str) -> bool:
    return bool(_LOCK.search(path))


def is_prose(path: str) -> bool:
    plain_text = path.endswith(".txt") and not is_manifest(path) and not re.search("(?i)version|cmakelists", path)
    return plain_text or bool(_PROSE.search(path))


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path)) and not path.endswith(".py")


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def is_script(path: str) -> bool:
    return bool(_SCRIPT.search(path))
