import pytest

from tools.release import changelog
from tools.release.changelog.restructured import to_markdown

from .histories import project_with


def notes(repo, path, text, version):
    repo.commit("Start", {path: text})
    return changelog.release_notes(project_with(repo, {"notes": path}), "HEAD", version)


def test_markdown_keeps_its_subsections_and_takes_its_links_along(repo):
    section = "### Dropped Python 3.8\n\n- See [#12].\n\n```sh\n## 1.0\n```"
    links = "[#12]: https://example.org/12\n[#11]: https://example.org/11\n"
    newest = f"## [1.1] - 2025-01-01\n\n<!-- Keep sorted -->\n\n{section}\n\n---\n\n"
    text = f"{newest}## [1.0] - 2024-01-01\n\n- [#11]\n\n{links}"

    assert notes(repo, "NEWS.md", text, "1.1.0") == f"{section}\n\n[#12]: https://example.org/12\n"
    assert notes(repo, "NEWS.md", text, "1.0.0") == "- [#11]\n\n[#11]: https://example.org/11\n"


@pytest.mark.parametrize("version", ["1.2", "1.1", "1.0rc1"], ids=["open", "empty", "absent"])
def test_a_version_without_finished_entries_has_no_notes(repo, version):
    text = "## 1.2 (unreleased)\n\n- New.\n\n## 1.1\n\n## 1.0\n\n- Old.\n"

    assert notes(repo, "NEWS.md", text, version) is None


def test_subtitles_may_be_underlined_like_the_releases(repo):
    newest = "Demo 1.1\n---\nDate: 2025-01-01\n\nFixed\n-----\n\n- A guide_.\n\nOther\n-----\n\n- Bee.\n\n"
    text = f"{newest}Demo 1.0\n---\n\n- Old.\n"

    found = notes(repo, "NEWS.rst", f"{text}\n.. _guide: https://example.org/guide\n", "1.1")

    assert found == "## Fixed\n\n- A [guide](https://example.org/guide).\n\n## Other\n\n- Bee.\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Fixes\n=====\n\nCore\n----\n\nText\nin two lines.", "## Fixes\n\n### Core\n\nText in two lines."),
        ("``a`b`` *x* **y** <b> *args __init__", "`` a`b `` *x* **y** \\<b> \\*args \\_\\_init\\_\\_"),
        (
            "`#1 <https://example.org/1>`_ https://example.org/a_b",
            "[#1](https://example.org/1) https://example.org/a_b",
        ),
        (":issue:`1, 2` :pr:`o/r#3` :user:`Ann <ann>` :ghsa:`ab-cd`", "#1, #2 o/r#3 @ann GHSA-ab-cd"),
        (":py:meth:`~a.B.run` :class:`it <a.B>` :ref:`the guide <g>`", "`run` `it` the guide"),
        (":pep:`8`", "[PEP 8](https://peps.python.org/pep-0008)"),
        ("- A::\n\n      x = 1\n\n  #. B\n  #. C", "- A:\n\n  ```\n  x = 1\n  ```\n\n  1. B\n  2. C"),
        (".. code-block:: toml\n   :caption: Here\n\n   a = 1", "```toml\na = 1\n```"),
        (".. code:: python\n\n   a = 1", "```python\na = 1\n```"),
        (".. warning:: Careful.", "> **Warning**\n>\n> Careful."),
        (".. change::\n    :tags: bug\n\n    Fixed ``x``.", "Fixed `x`."),
        ("== ==\nA  B\n== ==\n1  2\n== ==", "| A | B |\n| --- | --- |\n| 1 | 2 |"),
        (".. A comment\n\n.. _label:\n\nText.\n\n----", "Text."),
    ],
)
def test_restructured_text_is_converted(source, expected):
    assert to_markdown(source) == expected


def test_no_other_file_is_read(tmp_path):
    (tmp_path / "private.txt").write_text("Private.")

    assert to_markdown(f"Text.\n\n.. include:: {tmp_path / 'private.txt'}") == "Text."
