"""Making the tag of a release, and reading an earlier one's message."""

from .repo import Repo


def create(repo: Repo, name: str, commit: str, message: str) -> None:
    """An annotated tag, signed if `tag.gpgSign` asks for it. Fails if the name is taken."""
    repo.run("tag", "--annotate", "--cleanup=verbatim", "--file=-", "--", name, commit, stdin=message.encode())


def message(repo: Repo, name: str) -> str | None:
    """The first paragraph of a tag's message. None for a lightweight tag."""
    kind, _, subject = repo.text("for-each-ref", "--format=%(objecttype) %(subject)", f"refs/tags/{name}").partition(
        " "
    )
    return subject if kind == "tag" else None
