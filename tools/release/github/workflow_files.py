"""A workflow's file, read for when it runs and what it may do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .triggers import admits, document_of, events_of, mapping

FOLDER = ".github/workflows"
SUFFIXES = (".yml", ".yaml")


@dataclass(frozen=True)
class Workflow:
    path: str
    name: str
    events: Mapping[str, Mapping[str, Any]]
    """Each with its filters."""
    document: Mapping[str, Any]

    def runs_on(self, event: str, branch: str) -> bool:
        return event in self.events and admits(self.events[event], branch)

    def tests(self, base: str) -> bool:
        """Whether a push to a pull request into `base` can start it."""
        types = self.events.get("pull_request", {}).get("types", ["synchronize"])
        return self.runs_on("pull_request", base) and "synchronize" in types

    def always_tests(self, base: str) -> bool:
        """Whether every head of every pull request into `base` starts it."""
        filters = self.events.get("pull_request", {})
        on_opening = "opened" in filters.get("types", ["opened"])
        return self.tests(base) and on_opening and not filters.keys() & {"paths", "paths-ignore"}

    @property
    def can_be_dispatched(self) -> bool:
        """With no inputs."""
        inputs = mapping(self.events.get("workflow_dispatch", {}).get("inputs")).values()
        needed = [each for each in map(mapping, inputs) if each.get("required") == "true" and "default" not in each]
        return "workflow_dispatch" in self.events and not needed

    @property
    def jobs(self) -> list[Mapping[str, Any]]:
        return [mapping(job) for job in mapping(self.document.get("jobs")).values()]

    def permissions_of(self, job: Mapping[str, Any]) -> object:
        """None where neither the job nor the workflow says."""
        return job.get("permissions", self.document.get("permissions"))

    @property
    def asks_to_write(self) -> bool:
        asked = [self.permissions_of(job) for job in self.jobs]
        return any(each == "write-all" or "write" in mapping(each).values() for each in asked)


def parse(path: str, data: bytes) -> Workflow | None:
    """None if it is no workflow, or not valid YAML."""
    document = document_of(data)
    if not (events := events_of(document)):
        return None
    return Workflow(path, str(document.get("name") or path), events, document)
