"""Actions, checks and branch protection. `CI(github, hosted)` is how a test says what ran."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

from ..routing import Refused, found, invalid, route
from ..server import Response

_UNFINISHED = ("queued", "in_progress", "waiting")


def _state(word):
    return {"status": word, "conclusion": None} if word in _UNFINISHED else {"status": "completed", "conclusion": word}


def _stamp(minutes):
    return (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


class CI:
    def __init__(self, github, hosted):
        self.ids, self.hosted, self.records = github.ids, hosted, hosted.records

    def run(self, sha, workflow="CI", event="push", branch="main", state=None, **fields):
        """A workflow run. Without `state`, it follows its jobs."""
        key = next(self.ids)
        workflows = self.records["workflows"]
        self.records["runs"][key] = run = Run(self, state)
        run.fields = {
            "id": key,
            "name": workflow,
            "workflow_id": workflows.setdefault(workflow, len(workflows) + 1),
            "head_sha": sha,
            "head_branch": branch,
            "head_repository": {"full_name": self.hosted.slug},
            "event": event,
            "created_at": _stamp(0),
            "html_url": f"{self.hosted.url}/actions/runs/{key}",
            "pull_requests": [],
            **fields,
        }
        return run

    def status(self, sha, context, state, description=None):
        status = {"context": context, "state": state, "description": description, "target_url": None}
        self.records["statuses"][sha, context] = status

    def check(self, sha, name, state, app="circleci-checks", title=None):
        key = next(self.ids)
        about = {"app": {"slug": app}, "output": {"title": title}, "html_url": f"{self.hosted.url}/runs/{key}"}
        self.records["checks"][key] = {"id": key, "name": name, "head_sha": sha, **_state(state), **about}

    def protect(self, branch, *contexts, by="protection"):
        """Require these checks, by `protection` or by `rulesets`."""
        self.records[by][branch] = list(contexts)


class Run:
    def __init__(self, ci, state):
        self.ci, self.state, self.jobs, self.artifacts = ci, state, [], []

    def job(self, name, state="success", log="", attempt=1, artifacts=None, minute=None):
        """A `log` of None has expired. `artifacts` maps each name to its files. Attempts start an hour apart."""
        key, start = next(self.ci.ids), 60 * attempt if minute is None else minute
        self.jobs.append(
            {
                "id": key,
                "run_id": self.fields["id"],
                "run_attempt": attempt,
                "head_sha": self.fields["head_sha"],
                "name": name,
                **_state(state),
                "started_at": _stamp(start),
                "completed_at": None if state in _UNFINISHED else _stamp(start + 10),
                "html_url": f"{self.fields['html_url']}/job/{key}",
            }
        )
        self.ci.records["logs"][key] = log
        for title, files in (artifacts or {}).items():
            number = next(self.ci.ids)
            self.artifacts.append({"id": number, "name": title, "expired": False, "created_at": _stamp(start + 9)})
            self.ci.records["archives"][number] = files if isinstance(files, bytes) else _zipped(files)
        return self

    def as_json(self):
        states = {job["name"]: job["conclusion"] or "in_progress" for job in self.jobs}.values()
        worst = next((word for word in ("in_progress", "failure", "cancelled") if word in states), "success")
        attempt = max((job["run_attempt"] for job in self.jobs), default=1)
        return {**self.fields, **_state(self.state or worst), "run_attempt": attempt}


def _zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def _runs(call, **wanted):
    query = call.request.query
    wanted |= {"head_sha": query.get("head_sha"), "head_branch": query.get("branch"), "event": query.get("event")}
    runs = [run.as_json() for run in reversed(call.repo.records["runs"].values())]
    chosen = [run for run in runs if all(value in (None, run[key]) for key, value in wanted.items())]
    return call.page(chosen, "workflow_runs")


@route("GET", "/repos/{owner}/{repo}/actions/workflows")
def workflows(call):
    """A workflow's file is named after it."""
    listed = call.repo.records["workflows"].items()
    about = [{"id": key, "name": name, "path": f".github/workflows/{name.lower()}.yml"} for name, key in listed]
    return call.page([{**each, "state": "active"} for each in about], "workflows")


@route("POST", "/repos/{owner}/{repo}/actions/workflows/{workflow_id}/dispatches")
def dispatch(call, workflow_id):
    """The run stays queued until a test gives it jobs, and takes its `state` away."""
    name = found({key: name for name, key in call.repo.records["workflows"].items()}.get(workflow_id))
    branch = call.request.json["ref"]
    if (sha := call.repo.branches().get(branch)) is None:
        raise Refused(422, f"No ref found for: {branch}")
    run = CI(call.github, call.repo).run(sha, name, "workflow_dispatch", branch, "queued").fields
    return {"workflow_run_id": run["id"], "run_url": run["html_url"], "html_url": run["html_url"]}


@route("POST", "/repos/{owner}/{repo}/statuses/{sha}")
def set_status(call, sha):
    fields = call.request.json
    if len(fields.get("description") or "") > 140:
        raise invalid("description is too long (maximum is 140 characters)")
    CI(call.github, call.repo).status(sha, fields["context"], fields["state"], fields.get("description"))
    return Response(201, call.repo.records["statuses"][sha, fields["context"]])


@route("GET", "/repos/{owner}/{repo}/actions/runs")
def runs(call):
    return _runs(call)


@route("GET", "/repos/{owner}/{repo}/actions/workflows/{workflow_id}/runs")
def workflow_runs(call, workflow_id):
    return _runs(call, workflow_id=workflow_id)


@route("GET", "/repos/{owner}/{repo}/actions/runs/{run_id}")
def one_run(call, run_id):
    return found(call.repo.records["runs"].get(run_id)).as_json()


@route("GET", "/repos/{owner}/{repo}/actions/runs/{run_id}/jobs")
def jobs(call, run_id):
    run = found(call.repo.records["runs"].get(run_id))
    every, last = call.request.query.get("filter") == "all", run.as_json()["run_attempt"]
    return call.page([job for job in run.jobs if every or job["run_attempt"] == last], "jobs")


@route("GET", "/repos/{owner}/{repo}/actions/jobs/{job_id}/logs")
def log(call, job_id):
    if (text := call.repo.records["logs"][job_id]) is None:
        raise Refused(410, "Gone")
    return call.redirect_to(text.encode())


@route("GET", "/repos/{owner}/{repo}/actions/runs/{run_id}/artifacts")
def artifacts(call, run_id):
    return call.page(found(call.repo.records["runs"].get(run_id)).artifacts, "artifacts")


@route("GET", "/repos/{owner}/{repo}/actions/artifacts/{artifact_id}/{archive_format}")
def archive(call, artifact_id, archive_format):
    return call.redirect_to(found(call.repo.records["archives"].get(artifact_id)))


@route("GET", "/repos/{owner}/{repo}/commits/{ref}/status")
def combined_status(call, ref):
    return call.page([status for (sha, _), status in call.repo.records["statuses"].items() if sha == ref], "statuses")


@route("GET", "/repos/{owner}/{repo}/commits/{ref}/check-runs")
def check_runs(call, ref):
    """Each of Actions' jobs is a check run too."""
    jobs = [job for run in call.repo.records["runs"].values() for job in run.jobs]
    shared = ("id", "name", "head_sha", "status", "conclusion", "html_url", "started_at", "completed_at")
    ours = [{**{key: job[key] for key in shared if key in job}, "app": {"slug": "github-actions"}} for job in jobs]
    every = [*ours, *call.repo.records["checks"].values()]
    return call.page([check for check in every if check["head_sha"] == ref], "check_runs")


@route("GET", "/repos/{owner}/{repo}/branches/{branch}")
def branch(call, branch):
    sha, contexts = found(call.repo.branches().get(branch)), call.repo.records["protection"].get(branch, [])
    protected = bool(contexts) or branch in call.repo.records["pull protection"]
    protection = {"enabled": protected, "required_status_checks": {"contexts": contexts}}
    return {"name": branch, "commit": {"sha": sha}, "protected": protected, "protection": protection}


@route("GET", "/repos/{owner}/{repo}/rules/branches/{branch}")
def rules(call, branch):
    checks = [{"context": name} for name in call.repo.records["rulesets"].get(branch, [])]
    required = {"type": "required_status_checks", "parameters": {"required_status_checks": checks}}
    about_checks = [{"type": "deletion"}, required] if checks else []
    return call.page([*about_checks, *call.repo.records["rules"].get(branch, [])])
