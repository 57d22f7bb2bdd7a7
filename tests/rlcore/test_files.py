import pytest

from rlcore._files import atomic_write


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(b"old")

    def fail():
        with atomic_write(path) as file:
            file.write(b"new")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"data": b"old"}


def test_a_write_clears_what_killed_writers_of_the_same_file_left(tmp_path):
    for name in ("data.partial", "data.0af3.partial", "other.0af3.partial"):
        (tmp_path / name).touch()
    with atomic_write(tmp_path / "data") as file:
        file.write(b"new")
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"data": b"new", "other.0af3.partial": b""}
