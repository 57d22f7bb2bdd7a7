"""The signatures and PEP 740 attestations that lie beside a wheel or an sdist, under its name with a suffix."""

import base64
import glob
from pathlib import Path

import msgspec

from ..text import decode

_KINDS = (".asc", ".attestation", ".sig", ".sigstore", ".sigstore.json")


class _Envelope(msgspec.Struct):
    statement: str


class _Attestation(msgspec.Struct):
    envelope: _Envelope | None = None


class _Subject(msgspec.Struct):
    digest: dict[str, str]


class _Statement(msgspec.Struct):
    subject: list[_Subject]


def beside(file: Path) -> list[Path]:
    named_after = file.parent.glob(f"{glob.escape(file.name)}.*")
    return sorted(path for path in named_after if path.name.endswith(_KINDS) and path.is_file())


def is_attestation(path: Path) -> bool:
    return path.suffix == ".attestation"


def attestation_fault(path: Path, sha256: str) -> str | None:
    """Why an index would refuse it for the file with this hash. Its signature is left for the index to verify."""
    try:
        envelope = msgspec.json.decode(decode(path.read_bytes()), type=_Attestation).envelope
    except (ValueError, msgspec.DecodeError) as error:
        return f"It is not an attestation ({error}). Make it again, or move it away."
    if envelope is None:
        return None
    try:
        statement = msgspec.json.decode(base64.b64decode(envelope.statement), type=_Statement)
    except (ValueError, msgspec.DecodeError):
        return None
    if any(subject.digest.get("sha256") == sha256 for subject in statement.subject):
        return None
    return "It attests other bytes than the file now has. Make it again, or move it away."
