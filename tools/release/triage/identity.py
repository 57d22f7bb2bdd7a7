"""Following the head's tests to the trunk, where they may have had other ids, or may not have been at all."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

from .changes import Change, pairs, renames
from .evidence import BASE_RERUN, Evidence, Run, TestChanges
from .jobs import possible_shard_group
from .reading import ids
from .sources import Node, Sources
from .store import History

_DEEPEST_SUFFIX = 6
_MOST_OLD_COMMITS = 20


@dataclass
class _Listings:
    """How the tests that the jobs list differ between the base and the head."""

    former: dict[str, str] = field(default_factory=dict)
    added: set[str] = field(default_factory=set)
    vanished: list[str] = field(default_factory=list)


@dataclass
class Identities:
    evidence: Evidence
    history: History
    change: Change | None

    def aliases(self) -> dict[str, str]:
        """The head's id for each other id that the trunk has for one of its failed tests."""
        found = {old: new for new, old in self._listings.former.items() if new in self._failing}
        if self.change and self._nodes:
            found.update(self._aliases_by_source(self.change))
        return {old: new for old, new in found.items() if old not in self._failing}

    def renumbered(self) -> dict[str, str]:
        """The head's id for each id of the base whose case has moved within its function's parameters."""
        return {old: new for new, old in self._former_ids.items() if old.partition("[")[0] == new.partition("[")[0]}

    def changes(self, trunk_runs: Sequence[Run]) -> TestChanges:
        """`trunk_runs` have the head's ids."""
        on_trunk = {result.test for run in trunk_runs for result in run.results}
        added = set()
        unlisted = (self._failing & self._listings.added) - on_trunk
        doubtful = {test for test in self._failing if test in unlisted or not self._is_in_an_unchanged_file(test)}
        if self.change:
            self.change.after.read(self._nodes[test].path for test in doubtful & self._nodes.keys())
        for test in doubtful:
            by_source = self.change.adds(test) if self.change else None
            if by_source or (by_source is None and test in unlisted):
                added.add(test)
        spelled = ((test, str(node)) for test, node in self._nodes.items())
        names = {test: name for test, name in spelled if name != test and ids.flat(test) == ids.flat(name)}
        return TestChanges(frozenset(added), tuple(self._vanished()), names, self._former_ids)

    @cached_property
    def _former_ids(self) -> dict[str, str]:
        found = {new: old for new, old in self._listings.former.items() if new in self._failing}
        if self.change:
            found |= {ids.from_node(str(new)): ids.from_node(str(old)) for old, new in self.change.new_names.items()}
            for test, node in self._nodes.items():
                if (former := self.change.former(node)) != node:
                    found[test] = _spelled_like(test, node, former)
        return found

    def _is_in_an_unchanged_file(self, test: str) -> bool:
        return bool(self.change and test in self._nodes and self._nodes[test].path not in self.change.paths)

    def _vanished(self) -> Iterator[str]:
        if self.change is None:
            yield from self._listings.vanished
            return
        by_source = dict.fromkeys([*self.change.vanished, *self._uncollected(self.change)])
        functions = {node.function for node in by_source}
        for test in self._listings.vanished:
            node = self.change.before.node(test)
            if node is None or node not in self._renamed:
                functions.discard(node and node.function)
                yield test
        yield from (str(node) for node in by_source if node.function in functions)

    def _uncollected(self, change: Change) -> list[Node]:
        """A project's settings may find a class that pytest's defaults do not, and then the head lists its tests."""
        if not change.hidden:
            return []
        names = {node.own_name for node in change.hidden.values()}
        listed = {result.test for run in self.evidence.head_runs for result in run.results} | self._listings.added
        nodes = (change.after.node(test) for test in listed if test and ids.split(test)[1] in names)
        ran = {node.function for node in nodes if node}
        return [node for node, now in change.hidden.items() if now not in ran]

    @cached_property
    def _renamed(self) -> set[Node]:
        """The former places of the tests that only the head lists."""
        assert self.change
        nodes = filter(None, map(self.change.after.node, self._listings.added))
        return set(map(self.change.former, nodes))

    @cached_property
    def _failing(self) -> set[str]:
        return {each.test for run in self.evidence.head_runs for each in run.results if each.test and each.failures}

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        if self.change is None:
            return {}
        return {test: node for test in sorted(self._failing) if (node := self.change.after.node(test))}

    def _aliases_by_source(self, change: Change) -> Iterator[tuple[str, str]]:
        """A test may have been renamed by the change, or earlier, and its id may have started from another folder."""
        formerly = {change.former(node): test for test, node in self._nodes.items()}
        names = {node.own_name for node in formerly}
        yield from ((ids.from_node(name), test) for node, test in formerly.items() if (name := str(node)) != test)
        failed = self.history.last_failures(commit.sha for commit in self.evidence.trunk)
        others = {test: commit for test, commit in failed.items() if test not in self._failing}
        for other in others:
            if ids.split(other)[1] in names and (node := change.before.node(other)) in formerly:
                yield other, formerly[node]
        if others:
            yield from self._renamed_on_trunk(change.before, formerly, others)

    def _renamed_on_trunk(
        self, base: Sources, tests: dict[Node, str], failed: dict[str, str]
    ) -> Iterator[tuple[str, str]]:
        """`failed` gives the commit at which each of the trunk's other tests last failed."""
        at = cache(partial(Sources, base.repo))
        oldest = at(self.evidence.trunk[0].sha)
        oldest.read(node.path for node in tests)
        recent = [node for node in tests if not oldest.mentions(node) and base.definition(node)]
        if not recent:
            return
        by_commit = defaultdict(list)
        for test, commit in failed.items():
            if not ((node := base.node(test)) and base.mentions(node)):
                by_commit[commit].append(test)
        for commit in list(by_commit)[-_MOST_OLD_COMMITS:]:
            then = at(commit)
            nodes = {test: node for test in by_commit[commit] if (node := then.node(test))}
            gone = {node.function: found for node in nodes.values() if (found := then.definition(node))}
            arrived = {
                node.function: found
                for node in recent
                if not then.definition(node) and (found := base.definition(node))
            }
            now = {old: new for new, old in renames(gone, arrived).items()}
            for test, node in nodes.items():
                if (new := now.get(node.function)) and (ours := tests.get(Node(new.path, new.name, node.parameters))):
                    yield test, ours

    @cached_property
    def _listings(self) -> _Listings:
        found, base = _Listings(), self.evidence.base
        if base is None or base == self.evidence.head:
            return found
        at_base = _by_group(run for run in self.history.runs([base], tests=()) if not run.series.startswith(BASE_RERUN))
        for group, ours in _by_group(self.evidence.head_runs).items():
            theirs = at_base.get(group, [])
            if not theirs or not self.history.holds(ours):
                continue
            complete = _lists_every_test(ours), _lists_every_test(theirs)
            if not complete[0] and not self._failing:
                continue
            gone, arrived = self.history.differences(theirs, ours)
            former = dict(self._paired(gone, arrived, freely=all(complete)))
            found.former |= former
            if complete[1] and len({run.job for run in theirs}) >= len({run.job for run in ours}):
                found.added |= set(arrived) - former.keys()
            if complete[0]:
                found.vanished += sorted(set(gone) - set(former.values()))
        return found

    def _paired(self, gone: Collection[str], arrived: Collection[str], *, freely: bool) -> Iterator[tuple[str, str]]:
        """Where a log names only failures, a test that seems gone may be mended, and another may have its name."""

        def ending(length: int) -> Callable[[str], Hashable]:
            return lambda test: ids.flat(test)[-length:]

        for new, old in pairs(gone, arrived, map(ending, range(_DEEPEST_SUFFIX, 0, -1))):
            if (freely or ids.one_ends_the_other(ids.flat(new), ids.flat(old))) and not self._are_two(new, old):
                yield new, old

    def _are_two(self, new: str, old: str) -> bool:
        """Whether the source shows them to be different tests."""
        if self.change is None:
            return False
        ours, theirs = self.change.after.node(new), self.change.before.node(old)
        if ours is None or theirs is None or theirs == self.change.former(ours):
            return False
        return bool(self.change.after.definition(ours) and self.change.before.definition(theirs))


def _spelled_like(test: str, node: Node, other: Node) -> str:
    """The id of `other`, from the same rootdir as `test`, which is the id of `node`."""
    above = max(0, len(ids.flat(str(node))) - len(ids.flat(test)))
    return ids.from_node(str(replace(other, path="/".join(other.path.split("/")[above:]))))


def _by_group(runs: Iterable[Run]) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        if run.conclusion != "skipped":
            groups[possible_shard_group(run.job)].append(run)
    return groups


def _lists_every_test(runs: Sequence[Run]) -> bool:
    def is_whole(run: Run) -> bool:
        return run.lists_passes and not run.stopped_early and run.conclusion in ("success", "failure")

    return {run.job for run in runs if is_whole(run)} == {run.job for run in runs}
