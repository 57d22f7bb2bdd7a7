"""What may land, decided from plain values. test_land.py lands real stacks."""

from dataclasses import replace

import pytest
from msgspec import structs

from tools.release.git.merge import Merged
from tools.release.git.objects import Commit
from tools.release.github.pulls import Pull, Side
from tools.release.github.reviews import Reviews
from tools.release.project import Branch
from tools.release.stacks import slots
from tools.release.stacks.landing.plan import Blocker, Landing, LandStep, is_spent, plan
from tools.release.stacks.landing.reading import Candidate, Facts
from tools.release.stacks.local import Entry

MAIN = Branch("main", "tip")
# Hashes are only ever equal or not, so a check must hold whichever way they sort.
either_other = pytest.mark.parametrize("other", ["0 other", "z other"])


def commit(sha, tree, message=b""):
    return Commit(sha, tree, (), b"", b"", None, message)


LANDED = commit("landed", "landed tree")


def ready(number=1, **changes):
    """A commit whose pull request shows exactly its change, which applies cleanly."""
    title, name = f"Change {number}", f"gh/ana/{number}"
    parent = commit(f"orig {number - 1}", f"tree {number - 1}")
    orig = commit(f"orig {number}", f"tree {number}", title.encode())
    base = commit(f"base {number}", f"tree {number - 1}")
    head = commit(f"head {number}", f"tree {number}")
    pull = Pull(number, "open", title, Side(f"{name}/head", f"head {number}"), Side(f"{name}/base", base.sha))
    entry = Entry(commit(orig.sha, f"tree {number}"), parent, pull, slots.Slot(name, base, head, orig))
    return replace(Candidate(entry, merged=Merged(f"merged {number}", True, ())), **changes)


def with_entry(candidate, **changes):
    return replace(candidate, entry=replace(candidate.entry, **changes))


def with_pull(candidate, **changes):
    return with_entry(candidate, pull=structs.replace(candidate.entry.pull, **changes))


def with_trees(candidate, **trees):
    """With other code on some of its slot's branches."""
    slot = candidate.entry.slot
    commits = {kind: replace(getattr(slot, kind), tree=tree) for kind, tree in trees.items()}
    return with_entry(candidate, slot=replace(slot, **commits))


def submitted_against(branch):
    candidate = ready()
    message = slots.head_message("Update", initial=False, target=branch, source="source")
    head = replace(candidate.entry.slot.head, raw_message=message)
    return with_entry(candidate, slot=replace(candidate.entry.slot, head=head))


def planned(*stack, **facts):
    return plan(Facts(stack[-1].entry.pull, MAIN, stack, tree="merged 0", **facts))


def objection(candidate, **facts):
    """The one reason why this pull request cannot land."""
    [blocker] = planned(candidate, **facts).blockers
    assert blocker.pr == candidate.entry.pr
    return blocker.reason


@pytest.mark.parametrize("through_pull", [False, True])
def test_a_stack_lands_bottom_first_at_the_heads_that_were_tested(through_pull):
    steps = (LandStep(1, "Change 1", "land", "head 1"), LandStep(2, "Change 2", "land", "head 2"))
    expected = Landing(2, "main", "tip", steps, through_pull=through_pull)
    assert planned(ready(1), ready(2), through_pull=through_pull) == expected


def test_what_has_landed_does_not_land_again():
    landing = planned(with_pull(ready(1, landed=LANDED, merged=None), state="closed"), ready(2))
    assert landing.pulls[0] == LandStep(1, "Change 1", "present", "head 1", "landed")
    assert [step.pr for step in landing.to_land] == [2]
    assert landing.blockers == landing.notes == ()


@pytest.mark.parametrize(("target", "place"), [(MAIN, ("main", "tip")), (None, (None, None))])
def test_a_pull_request_with_nothing_left_to_land_is_present(target, place):
    landing = plan(Facts(ready().entry.pull, target))
    assert landing == Landing(1, *place, (LandStep(1, "Change 1", "present", "head 1"),), through_pull=False)


def test_nothing_lands_on_top_of_a_change_that_was_reverted():
    assert "was reverted" in objection(ready(landed=LANDED, reverted=True))


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"state": "closed", "merged_at": "2026-01-01T00:00:00Z"}, "main lacks this version"),
        ({"state": "closed"}, "is closed"),
        ({"draft": True}, "is a draft"),
    ],
)
def test_only_a_pull_request_that_is_open_for_review_lands(state, reason):
    assert reason in objection(with_pull(ready(), **state))


def test_a_pull_request_without_its_branches_does_not_land():
    assert "has no orig branch" in objection(with_entry(ready(), slot=None))


@either_other
def test_a_commit_that_no_pull_request_shows_blocks_the_stack(other):
    unshown = Candidate(Entry(commit("unshown", other), commit("parent", "tree 0")))
    assert planned(unshown, ready(2)).blockers == (
        Blocker(None, "unshown is in the stack, but in no pull request. Submit the stack."),
    )


def test_an_empty_commit_with_no_pull_request_is_left_out():
    landing = planned(Candidate(Entry(commit("empty", "tree 0"), commit("parent", "tree 0"))), ready(2))
    assert ([step.pr for step in landing.pulls], landing.blockers) == ([2], ())
    assert landing.notes == ("empty is empty and has no pull request, so it is left out.",)


@either_other
@pytest.mark.parametrize(
    ("branches", "reason"),
    [
        (["head"], "shows other code than its commit holds"),
        (["orig"], "shows other code than its commit holds"),
        (["head", "orig"], "has changed since those above it were submitted"),
        (["base"], "against another base"),
    ],
)
def test_only_the_change_that_reviewers_were_shown_lands(branches, reason, other):
    candidate = with_trees(ready(), **dict.fromkeys(branches, other))
    assert reason in objection(candidate)
    assert planned(candidate).notes == ()


def test_a_head_that_has_not_merged_its_base_shows_another_change():
    assert "against another base" in objection(ready(shows_all=False))


@either_other
def test_github_and_git_must_agree_on_the_head(other):
    assert "was pushed to a moment ago" in objection(with_pull(ready(), head=Side("gh/ana/1/head", other)))


def test_code_that_the_checkout_has_not_taken_in_does_not_land():
    candidate = ready(remote_change="code", amended_here=True)
    assert "new code from elsewhere" in objection(candidate)
    assert planned(candidate).notes == ()


def test_a_pull_request_lands_only_on_the_branch_that_it_was_submitted_against():
    assert planned(submitted_against("main")).blockers == ()
    assert "against release/1.0, not main" in objection(submitted_against("release/1.0"))


@pytest.mark.parametrize(
    ("paths", "named"), [("a", "a"), ("abcde", "a, b, c, d, e"), ("abcdefghijkl", "a, b, c, d, e and 7 more")]
)
def test_a_conflict_blocks_and_names_its_first_files(paths, named):
    conflict = Merged("markers", False, tuple(paths))
    landing = planned(ready(1, merged=conflict), ready(2, merged=None))
    assert landing.blockers == (Blocker(1, f"#1 conflicts with main in {named}. Run `stack restack`, and submit."),)


def test_a_change_that_the_branch_or_those_below_already_make_does_not_land():
    assert "would change nothing" in objection(ready(merged=Merged("merged 0", True, ())))
    [blocker] = planned(ready(1), ready(2, merged=Merged("merged 1", True, ()))).blockers
    assert (blocker.pr, "would change nothing" in blocker.reason) == (2, True)


def test_a_change_may_undo_the_one_below_it():
    assert planned(ready(1), ready(2, merged=Merged("merged 0", True, ()))).blockers == ()


@pytest.mark.parametrize(("needed", "blocked"), [(0, []), (1, [1]), (2, [1]), (3, [1, 2])])
def test_every_pull_request_needs_its_own_approvals(needed, blocked):
    landing = planned(ready(1), ready(2, reviews=Reviews(approved=("bo", "cy"))), approvals=needed)
    assert [blocker.pr for blocker in landing.blockers] == blocked


def test_approvals_do_not_outvote_a_request_for_changes():
    reviews = Reviews(approved=("bo", "cy"), changes_requested=("di",))
    assert "changes requested by di" in objection(ready(reviews=reviews), approvals=1)


def test_every_objection_is_given_at_once():
    candidate = with_pull(ready(shows_all=False, reviews=Reviews(changes_requested=("di",))), draft=True)
    assert len(planned(candidate, approvals=1).blockers) == 4


@either_other
def test_a_commit_lands_under_its_own_subject(other):
    landing = planned(with_pull(ready(), title=other))
    assert (landing.pulls[0].title, landing.blockers) == ("Change 1", ())
    assert "has another title on GitHub" in landing.notes[0]
    assert planned(with_pull(ready(landed=LANDED), title=other)).notes == ()


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (ready(reviews=Reviews(approved=("bo",), outdated=("bo",))), "was updated after bo approved it"),
        (ready(amended_here=True), "has changes that were never submitted"),
        (with_trees(ready(landed=LANDED), head="newer", orig="newer"), "has changed since it landed"),
    ],
)
def test_what_may_surprise_is_noted_and_does_not_block(candidate, expected):
    landing = planned(candidate)
    [note] = landing.notes
    assert expected in note
    assert landing.blockers == ()


@either_other
@pytest.mark.parametrize("branches", [["head"], ["orig"], ["head", "orig"]])
def test_branches_that_hold_other_code_than_what_lands_are_kept(branches, other):
    assert is_spent(ready())
    assert not is_spent(with_trees(ready(), **dict.fromkeys(branches, other)))


def test_branches_that_are_gone_need_no_deleting_and_no_note():
    candidate = with_entry(ready(landed=LANDED), slot=None)
    assert not is_spent(candidate)
    assert planned(candidate).notes == ()
