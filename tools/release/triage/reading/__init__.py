"""Reading a job's logs and JUnit reports: every test, every failure outside tests, and the cause."""

from .files import read_bytes, read_file, read_paths
from .findings import Case, Cause, Failure, Findings, Frame, Kind, Outcome, Symptom
from .rules import Rule
from .signatures import signature

__all__ = [
    "Case",
    "Cause",
    "Failure",
    "Findings",
    "Frame",
    "Kind",
    "Outcome",
    "Rule",
    "Symptom",
    "read_bytes",
    "read_file",
    "read_paths",
    "signature",
]
