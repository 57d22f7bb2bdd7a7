"""Rerunning jobs. The new attempt stays queued until a test calls `finish`."""

from ..routing import Refused, found, route
from ..server import Response


def finish(run, **outcomes):
    """End the queued jobs: each named one with a failure and that log, and the others with success."""
    for job in run.jobs:
        if job["status"] == "queued":
            log = outcomes.get(job["name"])
            job.update(status="completed", conclusion="failure" if log else "success", completed_at=job["started_at"])
            run.ci.records["logs"][job["id"]] = log or ""


def queued(run):
    return [job["name"] for job in run.jobs if job["status"] == "queued"]


def _attempt(call, run, chosen, refusal):
    """The jobs that are left alone are listed again, under new ids and with their old times."""
    state = run.as_json()
    if state["status"] != "completed":
        raise Refused(403, refusal)
    logs, attempt = call.repo.records["logs"], state["run_attempt"] + 1
    for job in list({job["name"]: job for job in run.jobs}.values()):
        if chosen(job):
            run.job(job["name"], "queued", attempt=attempt)
        else:
            run.jobs.append({**job, "id": next(call.github.ids), "run_attempt": attempt})
            logs[run.jobs[-1]["id"]] = logs[job["id"]]
    run.state, run.fields["run_started_at"] = None, call.repo.now()
    return Response(201, {})


@route("POST", "/repos/{owner}/{repo}/actions/runs/{run_id}/rerun-failed-jobs")
def rerun_failed_jobs(call, run_id):
    run = found(call.repo.records["runs"].get(run_id))
    ended_badly = ("failure", "timed_out", "cancelled")
    return _attempt(call, run, lambda job: job["conclusion"] in ended_badly, "This workflow is already running")


@route("POST", "/repos/{owner}/{repo}/actions/jobs/{job_id}/rerun")
def rerun_job(call, job_id):
    every = {job["id"]: (run, job) for run in call.repo.records["runs"].values() for job in run.jobs}
    run, job = found(every.get(job_id))
    if job["run_attempt"] != run.as_json()["run_attempt"]:
        raise Refused(403, "Only jobs from the current attempt can be re-run")
    return _attempt(call, run, lambda each: each is job, "The workflow run containing this job is already running")
