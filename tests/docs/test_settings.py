"""The settings that the manual shows are read by the tools' own readers, and it names every one that they take."""

import re
import tomllib

import pytest

from rlbench import settings as bench_settings
from tools.manual.settings import TABLES
from tools.release import settings
from tools.release.changelog.options import File, Towncrier
from tools.release.triage.quarantine import file as quarantine_file
from tools.release.triage.reading import Rule
from tools.release.versioning.sites import Site
from tools.release.workflows.ship.options import Gate

from .pages import PAGES, having

READERS = {name: reader for name, (reader, _) in TABLES.items()}
PYPROJECT = {"tool", "project", "build-system", "dependency-groups"}


@pytest.mark.parametrize("page", having("toml"), ids=str)
def test_settings_are_accepted(page, tmp_path):
    for block in page.blocks("toml"):
        if "[[tests]]" in block.text:
            assert quarantine_file.parse(block.text.encode())
            continue
        (folder := tmp_path / str(block.line)).mkdir()
        name = "pyproject.toml" if tomllib.loads(block.text).keys() <= PYPROJECT else settings.FILE_NAME
        (folder / name).write_text(block.text, encoding="utf-8")

        bench_settings.load(folder)
        read = settings.load(folder)
        for table in read.tables:
            read.table(table, READERS[table])


@pytest.mark.parametrize("table", [*READERS.values(), Gate, File, Towncrier, Site, Rule])
def test_every_setting_is_in_the_manual(table):
    code = [text for page in PAGES for text in (*page.spans(), *(block.text for block in page.blocks("toml")))]

    assert set(table.__struct_encode_fields__) <= set(re.findall(r"[\w-]+", " ".join(code)))
