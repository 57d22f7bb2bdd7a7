"""The rules of a verdict, on evidence given as plain values. test_verdicts.py gets there from CI's files."""

from dataclasses import replace

import pytest

from tools.release.triage.evidence import Evidence, Result, Run, TrunkCommit
from tools.release.triage.reading import Kind
from tools.release.triage.report import Citation
from tools.release.triage.verdicts import judge

PASS = Result("test_a", passes=1)


def failure(message="boom", test="test_a", kind=Kind.SPECIFIC, times=1):
    return Result(test, 0, times, message, message, kind)


BOOM, OOPS = failure("boom"), failure("oops")
LOST_RUNNER = failure("The runner was lost.", test=None, kind=Kind.INFRASTRUCTURE)
NO_NETWORK = failure("Could not resolve host", kind=Kind.INFRASTRUCTURE)


def run(*results, job="test", commit="head", conclusion=None, **details):
    if conclusion is None:
        conclusion = "failure" if any(result.failures and not result.passes for result in results) else "success"
    lists_passes = any(result.passes for result in results)
    return Run(commit, job, conclusion, lists_passes=lists_passes, results=results, **details)


def attempts(*results, **details):
    return [run(result, attempt=attempt, **details) for attempt, result in enumerate(results, 1)]


def evidence(*head_runs, trunk="[ ]", base_runs=(), **details):
    """`trunk` has a mark for each of the commits c0, c1 and so on, with the base's in brackets.

    There, test_a passed (.), failed with BOOM (B) or OOPS (O), passed on a retry of BOOM (~), or did not run ( ).
    """
    tries = {".": [PASS], "B": [BOOM], "O": [OOPS], "~": [BOOM, PASS], " ": []}
    base = f"c{trunk.index('[')}"
    marks = {f"c{number}": mark for number, mark in enumerate(trunk.replace("[", "").replace("]", ""))}
    runs = [each for commit, mark in marks.items() for each in attempts(*tries[mark], commit=commit)]
    runs += [replace(each, commit=base) for each in base_runs]
    return Evidence("head", head_runs, base, [TrunkCommit(commit) for commit in marks], runs, **details)


def report(*head_runs, **details):
    return judge(evidence(*head_runs, **details))


def judged(*head_runs, **details):
    """The verdict on the head's only failure."""
    [found] = report(*head_runs, **details).failures
    return found


class TestMerging:
    def test_it_takes_a_job_that_ran(self):
        skipped = run(job="docs", conclusion="skipped")
        assert not report().mergeable
        assert not report(skipped).mergeable
        found = report(run(PASS), skipped)
        assert (found.mergeable, found.jobs, found.notes) == (True, 1, ())

    @pytest.mark.parametrize("word", ["pending", "cancelled"])
    def test_an_unfinished_job_blocks(self, word):
        found = report(run(PASS), run(job="gpu", conclusion=word))
        assert (found.mergeable, found.failures) == (False, ())
        assert {"pending": found.pending, "cancelled": found.cancelled} == {
            "pending": (),
            "cancelled": (),
            word: ("gpu",),
        }

    @pytest.mark.parametrize(("trunk", "mergeable"), [("[.]", False), ("[B]", True), ("[~]", True)])
    def test_only_a_new_failure_blocks(self, trunk, mergeable):
        assert report(run(BOOM), trunk=trunk).mergeable == mergeable

    def test_excused_failures_do_not_hide_a_new_one_which_is_listed_first(self):
        found = report(run(BOOM, LOST_RUNNER, failure(test="test_z"), failure(test="test_y")), trunk="[B]")
        assert not found.mergeable
        assert [(each.test, each.verdict) for each in found.failures] == [
            ("test_y", "new"),
            ("test_z", "new"),
            (None, "flaky"),
            ("test_a", "broken-trunk"),
        ]

    def test_a_jobs_errors_outside_tests_are_listed_before_its_tests(self):
        assert [each.test for each in report(run(BOOM, failure(test=None))).failures] == [None, "test_a"]

    @pytest.mark.parametrize(("later", "cancelled"), [("success", ()), ("skipped", ("test",))])
    def test_the_latest_attempt_that_ran_stands(self, later, cancelled):
        assert report(run(conclusion=later, attempt=2), run(conclusion="cancelled")).cancelled == cancelled

    def test_a_job_that_was_skipped_at_first_stands_by_its_later_attempt(self):
        assert report(run(conclusion="skipped"), run(PASS, attempt=2)).mergeable

    def test_one_workflow_run_does_not_stand_for_another(self):
        assert not report(run(conclusion="cancelled", series="a"), run(PASS, series="b", attempt=2)).mergeable

    def test_runs_against_another_base_count_and_are_judged_against_that_base(self):
        found = judge(evidence(run(BOOM), trunk="[B]"), evidence(run(BOOM, job="gpu"), trunk="B[.]"))
        assert (found.mergeable, found.jobs, found.base) == (False, 2, "c0")
        assert [(each.job, each.verdict) for each in found.failures] == [("gpu", "new"), ("test", "broken-trunk")]

    @pytest.mark.parametrize("results", [(), (PASS,), (replace(BOOM, passes=1),)])
    def test_a_failed_job_blocks_even_if_no_test_explains_it(self, results):
        found = report(run(*results, conclusion="failure"))
        assert not found.mergeable
        assert (found.failures[0].test, found.failures[0].message) == (None, "The job failed, and no cause was found.")

    def test_what_was_not_read_or_not_run_is_said(self):
        unread = run(conclusion="failure", note="The log has expired.")
        assert judged(unread).message == "The log has expired."
        assert report(unread, run(PASS, job="gpu", stopped_early=True)).notes == (
            "test: The log has expired.",
            "gpu stopped early, so some of its tests may not have run.",
        )


class TestMissingJobs:
    SKIPPED = run(job="gpu", conclusion="skipped")

    def test_a_required_job_that_never_started_blocks(self):
        found = report(run(PASS), required=["te*", "gpu"])
        assert (found.mergeable, found.missing) == (False, ("gpu",))

    def test_a_skipped_job_meets_a_requirement_if_nothing_went_wrong_in_its_workflow_run(self):
        assert report(run(PASS), self.SKIPPED, required=["gpu"]).mergeable
        assert report(run(LOST_RUNNER, series="other"), self.SKIPPED, required=["gpu"]).mergeable

    @pytest.mark.parametrize("trouble", [run(BOOM), run(conclusion="cancelled")])
    def test_a_required_job_that_was_skipped_after_any_trouble_is_missing(self, trouble):
        found = report(trouble, self.SKIPPED, trunk="[B]", required=["gpu"])
        assert (found.mergeable, found.missing, found.notes) == (False, ("gpu",), ())

    def test_with_none_required_a_job_that_was_skipped_after_a_failed_build_is_missing(self):
        assert report(run(PASS, LOST_RUNNER), self.SKIPPED).missing == ("gpu",)

    @pytest.mark.parametrize(("excused", "required"), [(BOOM, []), (LOST_RUNNER, ["test"])])
    def test_any_other_job_that_was_skipped_after_a_failure_is_noted(self, excused, required):
        found = report(run(excused), self.SKIPPED, trunk="[B]", required=required)
        assert found.mergeable
        assert found.notes == ("gpu was skipped, perhaps because of an excused failure.",)


class TestExcusesAtTheHead:
    @pytest.mark.parametrize("ways", [(BOOM, OOPS), (OOPS, BOOM), (NO_NETWORK, OOPS), (OOPS, NO_NETWORK)])
    def test_a_test_that_fails_in_two_ways_needs_an_excuse_for_each(self, ways):
        found = judged(*attempts(*ways), trunk="[B]")
        assert (found.verdict, found.message) == ("new", "oops")

    def test_a_pass_on_a_later_attempt_shows_a_flake(self):
        found = judged(*attempts(BOOM, PASS, url="link"))
        assert (found.verdict, found.evidence) == (
            "flaky",
            "Failed on attempt 1 and passed on attempt 2, with the same code.",
        )
        assert found.runs == (
            Citation("head", "test", 1, "failed", "link"),
            Citation("head", "test", 2, "passed", "link"),
        )

    def test_a_pass_on_a_retry_within_the_job_shows_a_flake(self):
        found = judged(run(replace(BOOM, passes=1)))
        assert (found.verdict, "passed on a retry" in found.evidence) == ("flaky", True)

    def test_a_pass_excuses_only_the_failure_in_its_own_workflow_run(self):
        assert judged(run(BOOM, series="a"), *attempts(BOOM, PASS, series="b")).verdict == "new"

    @pytest.mark.parametrize(("count", "expected"), [(1, "flaky"), (2, "flaky"), (3, "new"), (4, "new")])
    def test_a_fault_of_the_infrastructure_is_excused_on_two_attempts_at_most(self, count, expected):
        assert judged(*attempts(*[NO_NETWORK] * count)).verdict == expected

    def test_faults_are_counted_within_one_workflow_run(self):
        runs = [run(NO_NETWORK, series=series, attempt=attempt) for attempt, series in enumerate("abc", 1)]
        assert judged(*runs).verdict == "flaky"


class TestBrokenTrunk:
    @pytest.mark.parametrize("trunk", ["[B]", ".[B].", "B[ ]B", ".B [ ] B."])
    def test_a_failure_that_the_base_has_is_excused(self, trunk):
        assert judged(run(BOOM), trunk=trunk).verdict == "broken-trunk"

    @pytest.mark.parametrize("trunk", ["B[.]B", "B[O]B", "B[ ]", "[ ]B", "B[ ].B", "B.[ ]B", "B[ ]O", "O[ ]B"])
    def test_a_failure_that_is_only_near_the_base_is_new(self, trunk):
        assert judged(run(BOOM), trunk=trunk).verdict == "new"

    @pytest.mark.parametrize("trunk", ["[~]", "~[ ]B", "B[ ]~"])
    def test_a_failure_that_passed_on_a_retry_is_no_breakage(self, trunk):
        assert judged(run(BOOM), trunk=trunk).verdict == "flaky"

    @pytest.mark.parametrize(
        ("result", "expected"),
        [
            (failure("exit code 1", test=None, kind=Kind.GENERIC), "new"),
            (failure("", test=None, kind=Kind.GENERIC), "new"),
            (failure("worker crashed", kind=Kind.GENERIC), "new"),
            (failure("", kind=Kind.GENERIC), "new"),
            (failure("AssertionError: False is not true"), "new"),
            (failure("unused import", test=None), "broken-trunk"),
        ],
    )
    def test_failures_match_only_by_a_cause(self, result, expected):
        assert judged(run(result), base_runs=[run(result)]).verdict == expected

    @pytest.mark.parametrize(
        ("ours", "theirs", "expected"),
        [(1007, "1007", "new"), (1007, "1006", "broken-trunk"), (1007, "1008", "broken-trunk")],
    )
    def test_a_pull_requests_own_runs_are_no_evidence(self, ours, theirs, expected):
        assert judged(run(BOOM), base_runs=[run(BOOM, pr=int(theirs))], pr=ours).verdict == expected

    @pytest.mark.parametrize("head", ["a", "z"])
    def test_a_commit_on_the_trunk_does_not_excuse_itself(self, head):
        own = attempts(BOOM, PASS, commit=head)
        assert (
            judge(Evidence(head, own[:1], "base", [TrunkCommit("base"), TrunkCommit(head)], own)).failures[0].verdict
            == "new"
        )

    @pytest.mark.parametrize("head", ["a", "z"])
    def test_a_commit_on_the_trunk_is_excused_by_the_one_before(self, head):
        runs = [run(BOOM, commit="base"), run(BOOM, commit=head)]
        assert judge(Evidence(head, runs[1:], "base", trunk_runs=runs)).mergeable

    def test_uncommitted_changes_are_compared_with_their_commit(self):
        [found] = judge(Evidence("head", [run(BOOM)], "head", trunk_runs=[run(BOOM)])).failures
        assert (found.verdict, found.first_bad) == ("broken-trunk", "head")

    @pytest.mark.parametrize(
        ("trunk", "first_bad", "course"),
        [
            ("BB[B]", "c0", "at the base c2, since c0 or earlier."),
            ("B.B [B]", "c2", "since c2."),
            ("BO[B]", "c2", "since c2."),
            ("B~[B]", "c2", "since c2."),
            (".  B [B]", "c3", "since c3 or the 2 untested commits before it."),
            (".B[ ]B", "c1", "on both sides of the base c2, since c1."),
        ],
    )
    def test_the_breakage_is_traced_to_its_first_commit(self, trunk, first_bad, course):
        found = judged(run(BOOM), trunk=trunk)
        assert found.first_bad == first_bad
        assert course in found.evidence

    @pytest.mark.parametrize(
        ("trunk", "fixed_in"), [(".[B]", None), ("[B].. ", "c1"), ("[B] .", "c2"), ("[B].B", None), ("[B].O.", "c3")]
    )
    def test_a_rebase_is_advised_only_for_a_fix_that_has_lasted(self, trunk, fixed_in):
        found = judged(run(BOOM), trunk=trunk)
        assert found.fixed_in == fixed_in
        assert ("a rebase would help" in found.evidence) == bool(fixed_in)

    def test_a_base_that_also_passed_in_another_workflow_run_is_not_its_own_fix(self):
        found = judged(run(BOOM), trunk="[B]", base_runs=[run(PASS, series="other")])
        assert (found.first_bad, found.fixed_in) == ("c0", None)
        assert "since c0. No fix is known" in found.evidence


class TestFlakyOnTheTrunk:
    @pytest.mark.parametrize(
        ("trunk", "tries", "expected"),
        [
            pytest.param("~" + "." * 40 + "[.]", 1, "flaky", id="the first failure, however rare"),
            pytest.param("~" + "." * 17 + "[.]", 2, "flaky", id="a rerun that fails 1 time in 20"),
            pytest.param("~" + "." * 18 + "[.]", 2, "new", id="a rerun that fails 1 time in 21"),
            pytest.param("[~]", 5, "flaky", id="reruns that all fail 1 time in 16"),
            pytest.param("[~]", 6, "new", id="reruns that all fail 1 time in 32"),
        ],
    )
    def test_a_flaky_test_is_excused_while_chance_explains_its_reruns(self, trunk, tries, expected):
        assert judged(*attempts(*[BOOM] * tries), trunk=trunk).verdict == expected
        assert judged(run(failure(times=tries)), trunk=trunk).verdict == expected

    def test_reruns_are_counted_within_one_workflow_run(self):
        assert judged(run(BOOM, series="a"), run(BOOM, series="b"), trunk="~" + "." * 40 + "[.]").verdict == "flaky"

    def test_a_flaky_test_that_fails_in_another_way_is_new(self):
        assert judged(run(OOPS), trunk="~~[.]").verdict == "new"

    def test_the_latest_five_flakes_are_cited(self):
        found = judged(run(BOOM), trunk="~~~~~~~[.]")
        assert found.evidence == "Fails this way by chance: 7 of 15 tries on the trunk, last at c6."
        assert [cited.commit for cited in found.runs] == ["head", "c2", "c3", "c4", "c5", "c6"]


class TestShards:
    @pytest.mark.parametrize(
        ("at_base", "at_head", "expected"),
        [
            pytest.param(["test (1)"], ["test (2)"], ["broken-trunk"], id="it moved"),
            pytest.param(["test (1)", "gpu", "win"], ["test (2)"], ["broken-trunk"], id="other jobs run it too"),
            pytest.param(["test (1)"], ["test (1)", "test (2)"], ["broken-trunk", "new"], id="two run it at the head"),
            pytest.param(["test (1)", "test (3)"], ["test (2)"], ["new"], id="two ran it at the base"),
            pytest.param(["test (18)"], ["test (20)"], ["new"], id="the numbers are versions"),
            pytest.param(["gpu (1)"], ["test (2)"], ["new"], id="another job"),
        ],
    )
    def test_numbered_jobs_are_shards_only_if_a_test_runs_in_just_one(self, at_base, at_head, expected):
        found = report(*(run(BOOM, job=job) for job in at_head), base_runs=[run(BOOM, job=job) for job in at_base])
        verdicts = {each.job: each.verdict for each in found.failures}
        assert [verdicts[job] for job in at_head] == expected

    @pytest.mark.parametrize(("shards", "expected"), [(12, "broken-trunk"), (11, "new")])
    def test_a_high_number_is_a_shard_only_in_a_group_that_large(self, shards, expected):
        others = [run(job=job) for job in ("lint", "wheel", *(f"test ({n})" for n in range(2, shards + 1)))]
        assert judged(run(BOOM, job="test (1)"), *others, base_runs=[run(BOOM, job="test (12)")]).verdict == expected

    def test_an_error_outside_tests_does_not_move_between_numbered_jobs(self):
        error = failure(test=None)
        assert judged(run(error, job="build (1)"), base_runs=[run(error, job="build (2)")]).verdict == "new"


class TestWhyNew:
    @pytest.mark.parametrize(
        ("trunk", "reason", "cited"),
        [
            ("[.]", "Passed at the base c0.", ["passed"]),
            ("[ ]", "Not seen at the base c0.", []),
            ("[O]", "Fails differently at the base c0: oops", ["failed"]),
        ],
    )
    def test_it_says_and_cites_what_the_base_saw(self, trunk, reason, cited):
        found = judged(run(BOOM), trunk=trunk)
        assert (found.verdict, found.evidence) == ("new", reason)
        assert [each.outcome for each in found.runs] == ["failed", *cited]

    def test_it_quotes_the_bases_latest_failure(self):
        found = judged(run(OOPS), base_runs=attempts(failure("first"), failure("latest")))
        assert found.evidence == "Fails differently at the base c0: latest"

    def test_an_error_in_more_places_than_at_the_base(self):
        found = judged(run(failure(test=None, times=3)), base_runs=[run(failure(test=None, times=2))])
        assert (found.verdict, found.evidence) == ("new", "Occurs 3 times, against 2 at the base c0.")

    def test_no_base(self):
        [found] = judge(Evidence("head", [run(BOOM)], trunk_runs=[run(BOOM, commit="c0")])).failures
        assert (found.verdict, found.evidence) == ("new", "There is no base to compare with.")
