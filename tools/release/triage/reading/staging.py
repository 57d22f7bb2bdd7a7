"""Whether an error that sounds like a fault of the machine or the network was made up by the code that met it."""

import re

from .findings import Symptom

_TEST_DOUBLE = re.compile(r"[\\/]unittest[\\/]mock\.py$|-packages[\\/](?:\w*(?:mock|fake)|responses|respx)")
_LIBRARY = re.compile(r"-packages[\\/]|[\\/]lib(?:64)?[\\/]python\d|\\Lib\\")
_RAISES = re.compile(r"(?:^|[:;] )raise\b")


def is_staged(symptom: Symptom) -> bool:
    """A real fault comes out of a system call or a library, and not from a mock or the project's own `raise`."""
    if not symptom.frames:
        return False
    last = symptom.frames[-1]
    if _RAISES.search(last.statement) and not _LIBRARY.search(last.path):
        return True
    return any(_TEST_DOUBLE.search(frame.path) for frame in symptom.frames)
