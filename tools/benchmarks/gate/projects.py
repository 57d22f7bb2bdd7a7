"""The sample projects that rlbench is measured on. Each is a real package with a pytest-benchmark suite.

A benchmark repeats a small kernel 100 times, so each further repeat is 1% more work.
"""

from collections.abc import Mapping
from pathlib import Path

REPEATS = 100

_PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "sample"
version = "{version}"
"""

_KERNELS = """
import hashlib, json, re, zlib

def kernels(size):
    numbers = [(n * 7919) % 1009 for n in range(size)]
    words = [f"word{n}" for n in numbers]
    text = " ".join(words)
    data = text.encode()
    return [
        lambda: sum(n * n for n in numbers),
        lambda: sorted(words),
        lambda: {word: len(word) for word in words},
        lambda: json.loads(json.dumps(numbers)),
        lambda: re.findall(r"d(\\d+)", text),
        lambda: hashlib.sha256(data * 8).digest(),
        lambda: zlib.crc32(text.upper().encode() * 8),
        lambda: [(n, [n]) for n in numbers],
    ]
"""

_LIBRARY = """
import itertools, json, pathlib, time

__version__ = "{version}"
PLANTS = json.loads(pathlib.Path(__file__).with_name("plants.py").read_text())
{kernels}

def workload(number):
    choices = kernels(4 << number // 8 % 5)
    kernel, plant, calls = choices[number % 8], PLANTS.get(str(number), ""), itertools.count(1)
    repeats = {repeats} + (int(plant[:-1]) if plant.endswith("%") else 0)

    def work():
        for _ in range(repeats):
            kernel()
        if plant == "sleep":
            time.sleep(0.0002)
        if next(calls) % 20 == 0 and plant == "slow 20th call":
            for _ in range(3 * repeats):
                kernel()

    return work
"""

_SUITE = """
import pytest
import sample

@pytest.mark.parametrize("number", range({count}))
def test_work(benchmark, number):
    benchmark(sample.workload(number))
"""


def write(folder: Path, version: str, count: int, plants: Mapping[int, str] = {}) -> None:
    files = {
        "pyproject.toml": _PYPROJECT.format(version=version),
        "src/sample/__init__.py": _LIBRARY.format(version=version, kernels=_KERNELS, repeats=REPEATS),
        "src/sample/plants.py": "{" + ", ".join(f'"{number}": "{plant}"' for number, plant in plants.items()) + "}",
        "benchmarks/test_work.py": _SUITE.format(count=count),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
