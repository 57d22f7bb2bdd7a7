"""The commands `build`, `verify` and `publish`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from packaging.version import Version

from .. import settings
from ..errors import ReleaseError
from ..git.export import has_local_changes
from ..git.repo import Repo
from ..history.releases import parse_version
from ..project import Project
from ..publishing import building, targets, uploading, verifying
from ..publishing.building import Build
from ..text import plural
from .common import Invocation, dry_run_option, invocation

_folder_argument = click.argument("folder", metavar="DIR", type=Path)
_version_option = click.option("--version", metavar="VERSION", help="Whose files to take. Default: the last build's.")


@click.command()
@click.option("--out", type=Path, metavar="DIR", help="Where the files go. Default: dist at the repository's top.")
@click.option("--rev", "revision", default="HEAD", metavar="REV", help="The commit to build. Default: HEAD.")
@click.option("--nightly", is_flag=True, help="Build wheels with today's date as their version, under another name.")
@click.option("--name", metavar="NAME", help="A nightly's name. Default: {name}-nightly.")
@dry_run_option
@invocation
def build(run: Invocation, out: Path | None, revision: str, nightly: bool, name: str | None, dry_run: bool) -> None:
    """Build sdists and wheels from a commit.

    Only committed files are used, and the same commit gives the same bytes.
    """
    if name is not None and not nightly:
        raise ReleaseError("--name names a nightly. Add --nightly, or leave it out.")
    project = run.project()
    folder = run.path(out) if out else project.repo.root / "dist"
    result = building.plan_build(project, revision, folder)
    if revision == "HEAD" and has_local_changes(project.repo):
        run.tell("warning: The checkout has uncommitted changes. They are not built.")
    if nightly:
        result = _build_nightly(run, project, result, name, dry_run)
    elif not dry_run:
        with run.progress.spinner("Building"):
            result = building.build(project, result.commit, folder, progress=run.tell)
    if dry_run:
        run.show(result, [f"Would build {', '.join(result.packages)} from {result.commit:.12} into {folder}."])
        return
    summary = f"Built {plural(len(result.files), 'file')} from {result.commit:.12} into {folder}."
    run.show(result, [*(file.path.name for file in result.files), summary])


@click.command()
@_folder_argument
@_version_option
@invocation
def verify(run: Invocation, folder: Path, version: str | None) -> None:
    """Check built files, and install and import each wheel."""
    project = run.project()
    with run.progress.spinner("Verifying"):
        if version:
            report = verifying.verify(project, run.path(folder), version=parse_version(version), progress=run.tell)
        else:
            stated, also = _stated_versions(project)
            report = verifying.verify(project, run.path(folder), stated=stated, also=also, progress=run.tell)
    run.show(report, _verification_lines(report))
    if not report.passed:
        run.answer_no()


@click.command()
@_folder_argument
@click.option("--repository-url", metavar="URL", help="Where to upload. Default: twine's variables, settings, PyPI.")
@click.option("--repository", metavar="NAME", help="testpypi, or a section of ~/.pypirc.")
@click.option("--index-url", metavar="URL", help="Where the repository lists its files, if not at simple/.")
@click.option("--pypi-rules/--no-pypi-rules", default=None, help="Refuse what PyPI would, on any index. Default: yes.")
@_version_option
@dry_run_option
@invocation
def publish(
    run: Invocation,
    folder: Path,
    repository_url: str | None,
    repository: str | None,
    index_url: str | None,
    pypi_rules: bool | None,
    version: str | None,
    dry_run: bool,
) -> None:
    """Upload built files that the index lacks.

    Every file is checked before the first upload. Credentials come from TWINE_USERNAME and TWINE_PASSWORD,
    ~/.pypirc, the keyring or trusted publishing.
    """
    target = targets.find_target(
        _settings(run), repository=repository, repository_url=repository_url, index_url=index_url, pypi_rules=pypi_rules
    )
    with run.progress.spinner("Publishing"):
        result = uploading.plan_publish(target, run.path(folder), version=parse_version(version) if version else None)
        if not dry_run:
            result = uploading.publish(target, result, progress=run.tell)
    for warning in result.warnings:
        run.tell(f"warning: {warning}")
    run.show(result, _publication_lines(result, dry_run))


def _build_nightly(run: Invocation, project: Project, build: Build, name: str | None, dry_run: bool) -> Build:
    from ..workflows import nightly

    plan = nightly.plan_nightly(project, build, nightly.DEFAULT_NAME if name is None else name)
    run.tell(f"The nightly's version is {plan.version}.")
    if dry_run:
        return plan.build
    with run.progress.spinner("Building"):
        return nightly.build_nightly(project, plan, run.tell)


def _stated_versions(project: Project) -> tuple[Version | None, list[Version]]:
    """The version in the checkout's files, unless the project takes it from tags, and those of its groups."""
    from ..versioning import drift, numbers, trees

    reading = drift.read(project, trees.Checkout(project.repo))
    also = [numbers.order(version) for version in reading.group_versions.values()]
    if reading.from_tags or reading.version is None:
        return None, also
    return numbers.parsed(reading.version), also


def _settings(run: Invocation) -> settings.Settings:
    """A job that only publishes often has the built files and no checkout."""
    try:
        root = Repo.open(run.folder).root
    except ReleaseError:
        root = run.folder
    return settings.load(root)


def _publication_lines(result: uploading.Publication, dry_run: bool) -> Iterator[str]:
    for upload in result.uploads:
        status = "sent" if upload.path.name in result.unconfirmed else upload.status
        yield f"{status:<9}{upload.path.name}"
    if result.signatures:
        yield f"With the files: {', '.join(result.signatures)}"
    yield from _left_out(result.left_out)
    count = plural(sum(upload.status != "present" for upload in result.uploads), "file")
    if result.unconfirmed:
        yield f"Sent {count} to {result.url}, but {len(result.unconfirmed)} could not be confirmed."
    else:
        yield f"{'Would upload' if dry_run else 'Uploaded'} {count} to {result.url}"


def _verification_lines(report: verifying.Verification) -> Iterator[str]:
    for name, modules in report.imported.items():
        yield f"{name}: installed, and imported {', '.join(modules) or 'nothing, as it has no modules'}"
    if report.installed:
        yield f"Installed for this check only: {', '.join(report.installed)}"
    yield from _left_out(report.left_out)
    yield from (f"warning: {warning}" for warning in report.warnings)
    yield from (f"problem: {problem}" for problem in report.problems)
    files = plural(len(report.files), "file")
    yield f"Verified {files}." if report.passed else f"Found {plural(len(report.problems), 'problem')} in {files}."


def _left_out(names: Sequence[str]) -> list[str]:
    return [f"Left out, as not of this version: {', '.join(names)}"] if names else []
