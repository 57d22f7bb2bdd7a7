"""The sdists and wheels of a release: built once, kept between runs, and verified before they are uploaded."""

import json
import shutil
from functools import cached_property
from pathlib import Path

from ...errors import Refusal
from ...git import state
from ...publishing import building, distributions, uploading, verifying
from ...publishing.distributions import Distribution
from ...publishing.options import Progress
from ...publishing.targets import Target
from ...text import plural
from .plan import Plan
from .report import Status

_AFTER_A_FIX = "Ship again with the fix as one more --pick."


class _Built(state.Record, frozen=True):
    recipe: str
    """The commit and the settings that the files were built from."""
    verified: bool = False


class Artifacts:
    """The files of one run of `plan`, in `folder`. Nothing is built or written until `files` is read."""

    def __init__(self, plan: Plan, folder: Path, progress: Progress) -> None:
        self.folder = folder
        self._plan, self._project, self._progress = plan, plan.project, progress
        self._stamp = plan.project.repo.state_dir / "ship" / str(plan.version) / "built.json"

    @cached_property
    def files(self) -> tuple[Distribution, ...]:
        """Built once and kept, since a compiler may not give the same bytes again after some were uploaded."""
        plan = self._plan
        if not plan.packages:
            return ()
        recipe = json.dumps([plan.commit, self._project.settings.tables.get("build")])
        built, record = state.load(self._stamp, _Built), distributions.read_record(self.folder)
        intact = record and all(distributions.is_unchanged(self.folder / n, sha) for n, sha in record.files.items())
        if not (intact and built and built.recipe == recipe):
            self._stamp.unlink(missing_ok=True)
            shutil.rmtree(self.folder, ignore_errors=True)
            building.build(self._project, plan.commit, self.folder, version=plan.version, progress=self._progress)
            state.save(self._stamp, _Built(recipe))
        return distributions.select(self.folder, plan.version).files

    def build(self) -> tuple[Status, str]:
        """The outcome of the `build` step."""
        return "done", f"{plural(len(self.files), 'file')} in {self.folder}"

    def verify(self) -> tuple[Status, str]:
        """The outcome of the `verify` step. `Refusal` if a file is not fit to publish."""
        built = state.load(self._stamp, _Built)
        assert built
        if built.verified:
            return "present", "these very files have passed"
        found = verifying.verify(self._project, self.folder, version=self._plan.version, progress=self._progress)
        for warning in found.warnings:
            self._progress(f"warning: {warning}")
        if not found.passed:
            self._stamp.unlink()
            raise Refusal("\n".join([*map(str, found.problems), _AFTER_A_FIX]))
        state.save(self._stamp, _Built(built.recipe, verified=True))
        return "done", f"installed and imported {plural(len(found.imported), 'wheel')}"

    def publication(self, index: Target) -> uploading.Publication:
        """What `index` lacks of the verified files. `Refusal` if it would not take one of them."""
        return uploading.plan_publish(index, self.folder, version=self._plan.version)
