"""The contributor agreement. Signatures are kept on a branch of their own, with a commit for each."""

import msgspec

from ..github.pulls import User
from ..project import Project
from ..shared_records import FORMAT, SharedRecord

SENTENCE = "I have read the CLA Document and I hereby sign the CLA"
BRANCH = "rlbot/signatures"


class Signature(msgspec.Struct, frozen=True):
    login: str
    id: int
    """Of the account. A login can pass to someone else."""
    agreement: str
    comment: str
    signed_at: str

    def is_by(self, account: User) -> bool:
        if self.id and account.id:
            return self.id == account.id
        return self.login.lower() == account.login.lower()


class Signatures(msgspec.Struct, frozen=True):
    format: int = FORMAT
    signatures: tuple[Signature, ...] = ()

    def has(self, account: User, agreement: str) -> bool:
        return any(each.is_by(account) and each.agreement == agreement for each in self.signatures)


def record(project: Project) -> SharedRecord[Signatures]:
    return SharedRecord(project, f"refs/heads/{BRANCH}", "signatures.json", Signatures, keep_history=True)


def is_sentence(line: str) -> bool:
    return " ".join(line.lower().split()).rstrip(".") == SENTENCE.lower()


def sign(project: Project, signature: Signature) -> None:
    def with_signature(known: Signatures) -> Signatures:
        if known.has(User(signature.login, signature.id), signature.agreement):
            return known
        return Signatures(signatures=(*known.signatures, signature))

    record(project).update(with_signature, f"Record the signature of {signature.login}")
