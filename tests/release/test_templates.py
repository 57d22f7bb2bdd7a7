from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools.release import templates
from tools.release.errors import ReleaseError
from tools.release.history.generalizing import Sample, generalize
from tools.release.templates import Values

VALUES = Values("2025.01.9rc1", {"core": "0.60b1"}, "2024.12.0", date(2026, 3, 2))


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("rel_{version:_}", "rel_2025_01_9rc1"),
        ("{series}.x-{core.series}bx", "2025.01.x-0.60bx"),
        ("{major}.{minor+1}.{patch+1}", "2025.02.10"),
        ("{{{previous}}}", "{2024.12.0}"),
        ("{date} {date:%b %-d%o, %y} {date:%d/%m}", "2026-03-02 Mar 2nd, 26 02/03"),
    ],
)
def test_a_template_gives_a_text_and_recognises_it(template, text):
    assert templates.fill(template, VALUES) == text
    assert templates.pattern(template).fullmatch(text)
    assert not templates.pattern(template, VALUES).fullmatch(text.replace("2", "3"))


@pytest.mark.parametrize(
    "template", ["{}", "{0}", "{version!r}", "{version:>9}", "{series+1}", "{core.date}", "{date:%s}", "}", "x" * 4001]
)
def test_a_template_that_makes_no_sense_is_named(template):
    with pytest.raises(ReleaseError, match="Bad setting `tag`"):
        templates.check(template, "tag", groups=["core"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(max_size=20), st.text(max_size=20))
def test_any_text_around_a_version_stays_text(before, after):
    text = f"{before} 7.31.4 {after}"
    found = generalize([Sample(text, Values("7.31.4"))])
    assert templates.fill(found.template, Values("8.0.0")) == f"{before} 8.0.0 {after}"


def test_the_wording_that_most_releases_share_wins_and_dates_keep_their_padding():
    samples = [
        Sample("Oops 1.3", Values("1.3", date=date(2026, 6, 1))),
        Sample("1.2 (May 11, 2026), after 1.2.dev0", Values("1.2", date=date(2026, 5, 12))),
        Sample("1.1 (April 03, 2026), after 1.2.dev0", Values("1.1", date=date(2026, 4, 3))),
    ]
    assert generalize(samples).template == "{version} ({date:%B %d, %Y}), after 1.2.dev0"
