"""What MkDocs calls. It loads this file by its path, so the imports here are absolute."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pymdownx.slugs import slugify  # type: ignore[import-untyped]

from rlbench.cli.main import main as rlbench
from tools.manual import commands, library, navigation, settings
from tools.release.cli.main import main as rlrelease

_ROOT = Path(__file__).resolve().parents[2]
_FROM_THE_TOP = {"README.md": "overview.md", "CONTRIBUTING.md": "CONTRIBUTING.md"}
"""The pages that lie outside docs/, and their names on the site."""
_CODE = re.compile(r"`[^`]+`")


def on_config(config: MkDocsConfig) -> None:
    """A heading gets the anchor that GitHub gives it, so that the same links work in both places."""
    config.mdx_configs["toc"]["slugify"] = slugify(case="lower")


def on_files(files: Files, config: MkDocsConfig) -> None:
    generated = {
        "rlrelease": commands.page("rlrelease", rlrelease),
        "rlbench": commands.page("rlbench", rlbench),
        "settings": settings.page(),
        **dict(library.pages(_ROOT / "packages/rlcore/src")),
    }
    pages = {f"generated/{name}.md": text for name, text in generated.items()}
    listed: dict[str, Any] = navigation.sections((_ROOT / "docs/README.md").read_text(encoding="utf-8"))
    listed |= {"Commands, settings and API": list(pages)}
    sections = [{title: paths} for title, paths in listed.items()]
    config.nav = ["README.md", {"Overview": "overview.md"}, *sections, "glossary.md", "CONTRIBUTING.md"]
    for source, name in _FROM_THE_TOP.items():
        pages[name] = (_ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The pages are written for GitHub, whose Markdown differs a little from Python's."""
    markdown = markdown.replace("<details>", "<details markdown>")
    markdown = re.sub(r"(?m)^\|.*", lambda row: _CODE.sub(lambda code: code[0].replace("\\|", "|"), row[0]), markdown)
    return re.sub(r"\]\(((?:\.\./)*)\.\./CONTRIBUTING\.md", r"](\1CONTRIBUTING.md", markdown)
