"""A nightly: wheels with a dated version, under another name. No file of the checkout changes, and no ref moves.

The version is bumped in a commit that only the object store has, so that `__version__` agrees with the wheel. The name
is changed after the build, which works with every backend and leaves the import name alone. There is no sdist, since
it would build under the old name.
"""

import os
import tempfile
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import Version

from ..errors import ReleaseError
from ..git import objects
from ..git.repo import Repo
from ..history.releases import releases
from ..project import Project
from ..publishing import building
from ..publishing.building import Build
from ..publishing.options import Progress, silent
from ..publishing.packages import packages_of
from ..publishing.renaming import Renamed, rename_wheel
from ..versioning import bump, groups, numbers

OWN_NAME = "{name}"
DEFAULT_NAME = f"{OWN_NAME}-nightly"


@dataclass(frozen=True)
class Nightly:
    build: Build
    name: str
    """The new name, where `{name}` stands for each package's own."""
    version: Version
    also: dict[str, str]
    """The version of each group of packages that has one of its own."""
    day: date


def plan_nightly(project: Project, build: Build, name: str) -> Nightly:
    packages = packages_of(project, build.commit)
    try:
        new_name = canonicalize_name(name.replace(OWN_NAME, "x"), validate=True)
    except InvalidName as error:
        raise ReleaseError(
            f"{name!r} cannot name a package. Use letters, digits and hyphens, or {OWN_NAME}."
        ) from error
    if len(packages) > 1 and OWN_NAME not in name:
        raise ReleaseError(f"Several packages cannot all be called {name}. Write --name like '{DEFAULT_NAME}'.")
    day = _today()
    stated = groups.versions_at(project, build.commit)
    if name != OWN_NAME and new_name != packages[0].name:
        dated = f"{day.year}.{day.month}.{day.day}"
        return Nightly(build, name, Version(dated), dict.fromkeys(stated, dated), day)
    # Under the project's own name, a date would outrank every real release for good.
    suffix = f".dev{day:%Y%m%d}"
    current = bump.version_at(project, build.commit) or "0.1.0.dev0"
    version = Version(_coming_version(current, _is_released(project, current)) + suffix)
    # A group need not have tags, so only its version can tell.
    also = {group: _coming_version(now, not numbers.is_development(now)) + suffix for group, now in stated.items()}
    return Nightly(build, name, version, also, day)


def build_nightly(project: Project, plan: Nightly, progress: Progress = silent) -> Build:
    bumping = bump.plan_commit(project, plan.build.commit, plan.version, also=plan.also, date=plan.day, force=True)
    commit = _write_commit(project.repo, bumping)
    also = [Version(version) for version in plan.also.values()]
    with tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "built")
        built = building.build(project, commit, folder, version=plan.version, also=also, progress=progress)
        wheels = [file for file in built.files if file.is_wheel]
        packages = {wheel.name: Renamed(plan.name.replace(OWN_NAME, wheel.name), wheel.version) for wheel in wheels}
        if canonicalize_name(plan.name) in packages and not plan.version.is_devrelease:
            raise ReleaseError(f"{plan.name} is the package's own name. To keep that, pass --name '{OWN_NAME}'.")
        renamed = [rename_wheel(wheel, packages, Path(scratch)) for wheel in wheels]
        return replace(plan.build, files=building.deliver(renamed, plan.build.commit, plan.build.out, nightly=True))


def _today() -> date:
    """In UTC. `SOURCE_DATE_EPOCH` lets jobs that start on either side of midnight agree."""
    moment = os.environ.get("SOURCE_DATE_EPOCH")
    if not moment:
        return datetime.now(UTC).date()
    try:
        return datetime.fromtimestamp(int(moment), UTC).date()
    except (ValueError, OverflowError, OSError) as error:
        raise ReleaseError(
            f"SOURCE_DATE_EPOCH is {moment!r}. Set it to the seconds since 1970, or unset it."
        ) from error


def _is_released(project: Project, version: str) -> bool:
    final = Version(numbers.order(version).base_version)
    return any(release.version == final for release in releases(project))


def _coming_version(current: str, is_released: bool) -> str:
    final = numbers.order(current).base_version
    return numbers.requested("minor", final) if is_released else final


def _write_commit(repo: Repo, plan: bump.CommitPlan) -> str:
    """With its parent's author and time, so that it needs no identity and a second build gives the same bytes."""
    parent = objects.read_commit(repo, plan.parent)
    tree = objects.edit_tree(repo, parent.sha, {edit.path: edit.new for edit in plan.edits})
    message = f"Nightly {plan.bump.version}\n".encode()
    return objects.store_commit(repo, objects.serialize(tree, [parent.sha], parent.author, parent.committer, message))
