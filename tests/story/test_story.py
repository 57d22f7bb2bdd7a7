"""From three local commits to `pip install`, as a maintainer types it. Only GitHub is a fake."""

import pytest

from tests.support.github.routes import releases, reviews

from .project import Actions, totals

pytestmark = pytest.mark.slow


def write_a_stack(repo, total):
    repo.git("switch", "-qc", "cents")
    repo.commit("[Refactor] Name the number of decimals", {"src/ledger/units.py": "DECIMALS = 2\n"})
    repo.commit("[BugFix] Round totals to cents", totals(total))
    repo.commit("[Doc] Say that totals are rounded", {"README.md": "Totals are rounded to cents.\n"})


def approve(hosted):
    for number in hosted.pulls:
        reviews.add(hosted, number, "reviewer", "APPROVED")


def test_a_stack_is_submitted_triaged_landed_picked_and_shipped(run, repo, github, hosted, tmp_path):
    # Since 0.6.0, somebody has broken a test on the trunk.
    ci = Actions(github, hosted, tmp_path / "runner")
    repo.commit("[Feature] Count in euros", {"src/ledger/money.py": 'SYMBOL = "€"\n'})
    run("git push origin main")
    ci.test_trunk()

    # Our fix rounds to hundreds by mistake, and its CI meets a flaky test too.
    write_a_stack(repo, "round(sum(amounts), -2)")
    run(
        "rlrelease stack submit",
        """
        Submitted against main:
          created  https://github.com/acme/widgets/pull/3  [Doc] Say that totals are rounded
          created  https://github.com/acme/widgets/pull/2  [BugFix] Round totals to cents
          created  https://github.com/acme/widgets/pull/1  [Refactor] Name the number of decimals
        """,
    )
    ci.test_pull(1)
    ci.test_pull(2, unlucky=True)
    approve(hosted)
    run(
        "rlrelease triage pr 2 --comment",
        """
        ❌ 1 New Failure, 2 Unrelated Failures
        ...
        new           CI / test  tests/test_ledger.py::test_total
                      > assert 0 == 3
                      Passed at the base 89f08b54e.
        flaky         CI / test  tests/test_ledger.py::test_rates
                      > RuntimeError: the rates are not ready
                      Failed on attempt 1 and passed on attempt 2, with the same code.
        broken-trunk  CI / test  tests/test_ledger.py::test_symbol
                      > AssertionError: assert '€' == '$'
                      Fails the same way at the base 89f08b54e...
        ...
        """,
        code=1,
    )
    run(
        "rlrelease stack land 2",
        """
        #2 cannot land on main yet:
          #2 has 1 new failure (tests/test_ledger.py::test_total). See `triage pr 2`.
        note: #1 has 1 failure that it did not cause.
        """,
        code=1,
    )

    # With the mistake mended, only the trunk's failure is left, and that blocks nothing.
    repo.write(totals("round(sum(amounts), 2)"))
    run("git commit -a --fixup HEAD~ && git -c sequence.editor=: rebase -i --autosquash origin/main")
    run(
        "rlrelease stack submit -m 'Round to cents, not hundreds'",
        """
        Submitted against main:
          updated    https://github.com/acme/widgets/pull/3  [Doc] Say that totals are rounded
          updated    https://github.com/acme/widgets/pull/2  [BugFix] Round totals to cents
          unchanged  https://github.com/acme/widgets/pull/1  [Refactor] Name the number of decimals
        """,
    )
    ci.test_pull(2)
    ci.test_pull(3)
    approve(hosted)
    run("rlrelease triage pr 2 --comment")
    [comment] = hosted.records["comments"].values()
    assert "## ✅ You can merge normally! (1 Unrelated Failure)" in comment["body"]
    landing = run(
        "rlrelease stack land 3",
        """
        Landed 3 pull requests on main:
          6f725bad0  #3  [Doc] Say that totals are rounded
          8112b1dde  #2  [BugFix] Round totals to cents
          f21411655  #1  [Refactor] Name the number of decimals
        note: Each of #1, #2, #3 has 1 failure that it did not cause.
        """,
    )
    assert landing.count("Reading the runs of main") == 1
    assert all(pull.merged for pull in hosted.pulls.values())
    assert list(hosted.branches()) == ["main"]

    # The patch release takes the stack, and leaves the euros behind.
    run("rlrelease cut 0.6.1", "Cut release/0.6.1 from v0.6.0 (831a19bce).")
    run("rlrelease pick 3 --stack --onto release/0.6.1", "Picked 3 commits onto release/0.6.1, now at 325005746.")
    run(
        "rlrelease ship 0.6.1 --yes",
        """
        cut      present  release/0.6.1 at 325005746
        ...
        bump     done     0.6.0 to 0.6.1, in 2 files
        ...
        gates    done     tests, benchmarks
        ...
        Shipped 0.6.1 as v0.6.1 (80fde0614).
        Its release on GitHub is at https://github.com/acme/widgets/releases/...
        """,
    )
    run(
        "cat .git/rlrelease/ship/0.6.1/logs/*",
        """
        ... 3 passed in ...
        ...
        Total Benchmarks: 1. Improved: 0. Worsened: 0.
        Passed: nothing got slower.
        """,
    )
    assert hosted.bare.subjects("v0.6.0..v0.6.1") == [
        "[Refactor] Name the number of decimals (#1)",
        "[BugFix] Round totals to cents (#2)",
        "[Doc] Say that totals are rounded (#3)",
        "[Versioning] v0.6.1",
    ]
    [draft] = hosted.records["releases"].values()
    assert "Round totals to cents" in draft["body"]
    assert sorted(releases.files(hosted, draft["id"])) == ["ledger-0.6.1-py3-none-any.whl", "ledger-0.6.1.tar.gz"]

    # A user installs it.
    run("unset PIP_NO_INDEX")
    run('python -m pip install ledger --target ../user --index-url "${TWINE_REPOSITORY_URL}simple"')
    run("cd ../user && python -c 'import ledger; print(ledger.__version__)'", "0.6.1")
    run("python -c 'from ledger import money, totals; print(money.SYMBOL, totals.total([0.1, 0.2]))'", "$ 0.3")


def test_a_planted_slowdown_stops_the_release_and_is_traced_to_its_commit(run, repo, hosted, index):
    write_a_stack(repo, "[round(sum(amounts), 2) for _ in range(100)][0]")
    run("rlrelease stack submit")
    approve(hosted)
    run("rlrelease stack land 3")

    run(
        "rlrelease ship 0.6.1 --pick 3 --stack --yes",
        """
          test_total ... slower
        ...
          Failed: 1 benchmark got slower.
        ...
        Stopped at gates. The gate benchmarks failed. Ship again with the fix as one more --pick, or ...
        """,
        code=1,
    )
    assert repo.git("tag") == hosted.bare.git("tag") == "v0.6.0"
    assert list(hosted.branches()) == ["main"]
    assert not any(index.iterdir())

    verdict = run(
        "rlbench bisect v0.6.0 release/0.6.1",
        """
        66fd4d7bc made test_total slower: [BugFix] Round totals to cents (#2)
          4.5 μs to 450 μs, +...
        """,
    )
    assert repo.sha("release/0.6.1~2") in verdict
