import pytest

from tools.release.triage.reading import signature
from tools.release.triage.reading.signatures import shortened


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("assert <A object at {}> is None", "0x7f17dd11ce50", "0x10a2b3"),
        ("OSError: cannot bind localhost:{}", "40123", "51999"),
        ("OSError: ('127.0.0.1', {}) is in use", "40123", "51999"),
        ("Process {} timed out after 300.01 seconds", "0", "1"),
        ("TimeoutError: took {}", "1.5s", "2m3.25s"),
        ("No such file: '{}/a.txt'", "/tmp/pytest-of-a/pytest-3/test_x0", "/private/var/folders/ab/cd/T/tmpq1w2"),
        ("No such file: '{}'", "/tmp/tmpab12cd_3.pt", r"C:\Users\a\AppData\Local\Temp\tmpzz99yy88.pt"),
        ("a.cpp{}: error: no", ":12:3", ":14:9"),
        ("{}/a.py:1: error: no", "/home/runner/work/rl/rl", "/__w/rl/rl"),
        ("CUDA out of memory. Tried to allocate {}", "2.00 GiB", "512 MiB"),
        ("No such container: {}", "f7e78856fdd99a29", "0a1b2c3d4e5f6a7b"),
        ("ImportError: cannot import name 'a' from 'b' ({}/b.py)", "/checkout", "/worktree"),
        ("assert <a.Env obj...{}> is None", "7f17dd11ce50", "f99aa00e010"),
        ("assert <MagicMock name='f' id='{}'> == 1", "140231", "140999"),
    ],
)
def test_two_runs_of_one_error_are_equal(template, one, other):
    assert signature(template.format(one)) == signature(template.format(other))


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("{}: bad", "KeyError", "ValueError"),
        ("assert {} == 3", "1", "2"),
        ("assert {} == 3", "1.5", "2.5"),
        ("assert {} == 0", "0xff", "0xfe"),
        ("assert {} > 0.95", "0.9487123456", "0.0100000012"),
        ("ValueError: max error {}", "0.0000002", "812.4412345"),
        ("ValueError: max error {}", "0.12345678901", "0.98765432109"),
        ("ValueError: got np.int64({})", "3", "4"),
        ("assert 'localhost:{}' == 'localhost'", "80", "443"),
        ("assert 'rank {}' == ''", "2", "3"),
        ("word " * 200 + "{}", "0.1", "812.4"),
        ("assert '{}' == ''", "f7e78856fdd99a29", "0a1b2c3d4e5f6a7b"),
        ("shape {} is invalid", "[3, 4]", "[4, 3]"),
        ("HTTP Error {}", "404", "500"),
        ("No such file: '/tmp/tmpab12cd34/{}'", "a.txt", "b.txt"),
        ("{}/__init__.py:1:1: F401 unused", "a", "b"),
        ("a.py:1:1: {} bad", "E501", "E502"),
        ("word " * 200 + "{}", "one", "other"),
    ],
)
def test_two_errors_differ(template, one, other):
    assert signature(shortened(template.format(one))) != signature(shortened(template.format(other)))
