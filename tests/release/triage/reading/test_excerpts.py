from hypothesis import given
from hypothesis import strategies as st

from tools.release.triage.reading.lines import batches_of_lines, lines_between

FRAGMENTS = st.sampled_from(["a", "b\n", "\n", "\r\n", "\x1b[31m", "2025-01-01T00:00:00.0000000Z "])


@given(st.lists(st.lists(FRAGMENTS).map("".join), min_size=3), st.integers(1, 8), st.integers(0, 8))
def test_an_excerpt_has_the_lines_that_the_reader_numbered_wherever_the_pieces_end(pieces, first, more):
    every = [line for batch in batches_of_lines(pieces) for line in batch]
    assert lines_between(pieces, first, first + more) == every[first - 1 : first + more]
