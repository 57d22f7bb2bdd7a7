"""Reading a job's logs and JUnit reports: every test, every failure outside tests, and the cause.

The readers start in `files`. They are slow to import, and judging what is already stored needs none of them.
"""

from .findings import Case, Cause, Excerpt, Failure, Findings, Frame, Kind, Outcome, Symptom
from .rules import Rule
from .signatures import signature

__all__ = [
    "Case",
    "Cause",
    "Excerpt",
    "Failure",
    "Findings",
    "Frame",
    "Kind",
    "Outcome",
    "Rule",
    "Symptom",
    "signature",
]
