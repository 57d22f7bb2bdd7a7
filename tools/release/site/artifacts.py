"""The open pull requests, and the files that their runs left. Their own code wrote those, so they are only read."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..errors import ReleaseError
from ..github import actions
from ..github.actions import Artifact
from ..github.client import GitHub
from ..github.errors import NotFound, RateLimited, TooLarge
from ..github.pulls import Pull
from ..triage.jobs import matches

_RESERVE = 300
"""Requests of the token's hourly allowance that are left for merges and comments, which matter more than pages."""
_MOST_FILES = 20_000


class Unusable(ReleaseError):
    """The fault is the artifact's, so asking again will not help."""


class OpenPulls:
    def __init__(self, github: GitHub, count: int) -> None:
        self._github, self._count = github, count
        self._artifacts: dict[int, list[Artifact]] = {}

    @cached_property
    def listed(self) -> list[Pull]:
        """The most recently active come first."""
        every = self._github.each("pulls", Pull, state="open", sort="updated", direction="desc")
        return list(islice(every, self._count))

    def require_spare_requests(self) -> None:
        remaining = self._github.usage.remaining
        if remaining is not None and remaining < _RESERVE:
            raise RateLimited(f"The token has {remaining} requests left this hour, which other jobs need. Try later.")

    @contextmanager
    def archive(self, pull: Pull, pattern: str, megabytes: int) -> Iterator[zipfile.ZipFile | None]:
        """The newest artifact of that name from the runs of the present head, if there is one."""
        named = [each for each in self._artifacts_of(pull) if matches(each.name, [pattern]) and not each.expired]
        if not named:
            yield None
            return
        too_large = Unusable(f"Its artifact is over the limit of {megabytes} MB, or of {_MOST_FILES:,} files.")
        with tempfile.TemporaryDirectory(prefix="rlrelease-") as folder:
            try:
                path = actions.artifact_path(max(named, key=lambda each: each.id))
                self._github.download(path, file := Path(folder, "artifact.zip"), limit=megabytes << 20)
                with zipfile.ZipFile(file) as archive:
                    sizes = [member.file_size for member in archive.infolist()]
                    if sum(sizes) > megabytes << 20 or len(sizes) > _MOST_FILES:
                        raise too_large
                    yield archive
            except TooLarge as error:
                raise too_large from error
            except NotFound as error:
                raise Unusable("Its artifact has expired.") from error
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
                raise Unusable(f"Its artifact cannot be unpacked ({error}).") from error

    def _artifacts_of(self, pull: Pull) -> list[Artifact]:
        if pull.number not in self._artifacts:
            self.require_spare_requests()
            runs = actions.current(run for run in actions.runs_at(self._github, pull.head.sha) if _tests(run, pull))
            self._artifacts[pull.number] = [each for run in runs for each in actions.artifacts(self._github, run)]
        return self._artifacts[pull.number]


def _tests(run: actions.WorkflowRun, pull: Pull) -> bool:
    """The commit alone is not enough, since anyone can push another's commit to a fork."""
    if run.event != "pull_request" or run.head_branch != pull.head.ref:
        return False
    return bool(run.head_repository and pull.head.repo and run.head_repository.full_name == pull.head.repo.full_name)
