"""`site` and `pages`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

import click

from ..project import Project
from ..site import benchmarks, dashboard, folder, publishing, rendering, serving
from ..site.artifacts import OpenPulls
from ..site.options import settings_of
from ..text import plural
from ..triage import store
from ..triage.pulls import github_of
from .common import Invocation, dry_run_option, invocation
from .triage_options import db_option

_benchmarks_option = click.option(
    "--benchmarks", "bench_file", type=Path, metavar="FILE", help="rlbench's history. Default: where rlbench keeps it."
)
_commits_option = click.option(
    "--commits",
    type=click.IntRange(1, 100_000),
    default=1000,
    metavar="N",
    help="How many of the trunk's newest commits to show. Default: 1000.",
)


@click.command()
@click.option("--out", type=Path, metavar="DIR", help="Where to write the pages. Default: .git/rlrelease/site.")
@db_option
@_benchmarks_option
@_commits_option
@click.option("--fetch", is_flag=True, help="Read the open pull requests and the merge queue from GitHub.")
@click.option("--serve", is_flag=True, help="Then show the pages on 127.0.0.1, until Ctrl-C.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="For --serve. Default: a free one.")
@dry_run_option
@invocation
def site(
    run: Invocation,
    out: Path | None,
    db: Path | None,
    bench_file: Path | None,
    commits: int,
    fetch: bool,
    serve: bool,
    port: int,
    dry_run: bool,
) -> None:
    """Write a dashboard of CI, benchmarks and releases, as static pages."""
    project = run.project()
    out = run.path(out) if out else project.repo.state_dir / "site"
    folder.require_usable(out)
    with ExitStack() as stack:
        server = stack.enter_context(serving.server(out, port)) if serve and not dry_run else None
        run.progress.announce("Writing the dashboard")
        made = _dashboard(run, project, db, bench_file, commits, _open_pulls(project) if fetch else None)
        written = folder.write(out, made, dry_run=dry_run)
        url = serving.address(server) if server else (out / "index.html").as_uri()
        summary = f"{'Would write' if dry_run else 'Wrote'} {plural(written.files, 'file')} in {out}."
        advice = [] if dry_run else [f"Open {url}" + (" and press Ctrl-C to stop." if server else "")]
        run.show({**asdict(written), "url": url}, [summary, *advice])
        if server:
            with suppress(KeyboardInterrupt):
                server.serve_forever()


@click.command()
@click.option("--out", type=Path, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--manual", type=Path, metavar="DIR", help="The trunk's built manual, for the top of the site.")
@db_option
@_benchmarks_option
@_commits_option
@dry_run_option
@invocation
def pages(
    run: Invocation,
    out: Path,
    manual: Path | None,
    db: Path | None,
    bench_file: Path | None,
    commits: int,
    dry_run: bool,
) -> None:
    """Gather the manual, the dashboard and pull requests' previews, for GitHub Pages."""
    project, out, manual = run.project(), run.path(out), manual and run.path(manual)
    publishing.require_usable(out, manual)
    open_pulls = _open_pulls(project)
    run.progress.announce("Gathering the site")
    made = _dashboard(run, project, db, bench_file, commits, open_pulls)
    result = publishing.assemble(project, out, manual, made, open_pulls, dry_run=dry_run)
    missing = [f"#{each.pr} has no preview. {each.left_out}" for each in result.previews if each.left_out]
    previews = plural(len(result.previews) - len(missing), "preview")
    verb = "Would write" if dry_run else "Wrote"
    run.show(result, [*missing, f"{verb} {result.bytes / 1e6:,.1f} MB in {out}, with {previews}."])


def _open_pulls(project: Project) -> OpenPulls:
    return OpenPulls(github_of(project, "read pull requests from"), settings_of(project).pulls)


def _dashboard(
    run: Invocation, project: Project, db: Path | None, bench_file: Path | None, commits: int, pulls: OpenPulls | None
) -> Iterator[tuple[str, str]]:
    file = run.path(bench_file) if bench_file else benchmarks.default_path(project)
    records = benchmarks.read_history(file, run.tell) if bench_file or file.exists() else []
    with _history(run, project, db, read_only=pulls is None) as history:
        yield from rendering.pages(dashboard.read(project, history, records, commits, pulls, run.tell), history)


def _history(
    run: Invocation, project: Project, db: Path | None, *, read_only: bool
) -> AbstractContextManager[store.History]:
    """A history that is missing is not made."""
    file = run.path(db) if db else store.default_path(project)
    if file.exists() and file.stat().st_size:
        return store.opened(file, read_only=read_only)
    run.tell(f"warning: There is no history in {file}. Add one with `triage fetch` or `triage ingest`.")
    return store.opened(None)
