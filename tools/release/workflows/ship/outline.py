"""The steps of a release as its plan lists them. Those that are not `planned` have nothing to do."""

from collections.abc import Iterator, Sequence

from ...picking.outcomes import PickPlan
from ...publishing.targets import Target
from ...text import plural
from .gates import GateResult
from .plan import Plan
from .report import ShipStep

_NO_PACKAGE = "there is no Python package"


def outline(plan: Plan, gates: Sequence[GateResult], index: Target | None, *, rehearsal: bool) -> Iterator[ShipStep]:
    project, cut = plan.project, plan.cut
    where = f"{cut.tip:.9}" if cut.exists else f"{cut.start} ({cut.tip:.9})"
    yield ShipStep("cut", "present" if cut.exists else "planned", f"{cut.branch} at {where}")
    yield _picks(plan.picks)
    yield _release_commit(plan)
    yield _gates(gates)
    yield ShipStep("notes", "planned", f"changes since {plan.previous_tag or 'the first commit'}")
    packages = ", ".join(package.name or package.folder for package in plan.packages)
    yield _step("build", packages, _NO_PACKAGE)
    yield _step("verify", packages and "check, install and import what was built", _NO_PACKAGE)
    yield ShipStep("confirm", "planned", "look at the remote, the index and GitHub again, and ask")
    yield ShipStep("tag", "planned", f"{' and '.join(plan.tags)} at {plan.commit:.9}")
    yield _step("push", project.remote and f"to {project.remote}", "there is no remote")
    yield _step("publish", packages and f"to {index.url if index else 'the index'}", _NO_PACKAGE)
    no_github = "a rehearsal leaves GitHub alone" if rehearsal else "there is no GitHub remote"
    forge = project.forge if project.remote and not rehearsal else None
    yield _step("github", forge and f"a draft release of {forge.slug}", no_github)


def _picks(picks: PickPlan | None) -> ShipStep:
    if picks is None:
        return ShipStep("pick", "skipped", "there is no --pick")
    if picks.blocked:
        return ShipStep("pick", "failed", f"Not every change can be picked, so none is. {_way_past(picks)}")
    count = sum(pick.is_new for pick in picks.picks)
    return ShipStep("pick", "planned" if count else "present", f"{count} new of {plural(len(picks.picks), 'change')}")


def _release_commit(plan: Plan) -> ShipStep:
    made = plan.release_commit
    if made is None:
        return ShipStep("bump", "planned", f"to {plan.version}")
    if made.changed or made.unrun:
        commands = f", and what {plural(len(made.unrun), 'prepare command')} will write" if made.unrun else ""
        files = plural(len(made.changed), "file")
        return ShipStep("bump", "planned", f"{made.version_before} to {plan.version}, in {files}{commands}")
    if made.version_before == str(plan.version):
        return ShipStep("bump", "present", f"the version is {plan.version}")
    return ShipStep("bump", "skipped", "no file states the version")


def _gates(results: Sequence[GateResult]) -> ShipStep:
    waiting = [gate.name for gate in results if gate.status == "planned"]
    skips = [f"{gate.name} is skipped: there is no previous release" for gate in results if gate.status == "skipped"]
    if waiting:
        return ShipStep("gates", "planned", "; ".join([", ".join(waiting), *skips]))
    if any(gate.status == "remembered" for gate in results):
        return ShipStep("gates", "present", "; ".join(["this tree has passed them", *skips]))
    return ShipStep("gates", "skipped", "; ".join(skips) or "there is none to run")


def _way_past(blocked: PickPlan) -> str:
    stuck = next(pick for pick in blocked.picks if pick.status in ("conflict", "reverted"))
    name = stuck.pr or stuck.source[:9]
    if stuck.status == "reverted":
        return f"Ship again without {name}, or with --allow-reverted."
    by_hand = f"settle it with `pick {name} --onto {blocked.branch} --resolve` and ship again"
    return f"Add --with-deps, or {by_hand}." if stuck.needs else f"Leave {name} out, or {by_hand}."


def _step(name: str, work: object, why_not: str) -> ShipStep:
    return ShipStep(name, "planned", str(work)) if work else ShipStep(name, "skipped", why_not)
