"""`triage find-prs`."""

from tests.support.github.routes.actions import CI


def test_a_run_leads_to_each_open_pull_request_of_its_branch(repo, github):
    repo.commit("Start")
    repo.git("branch", "stable")
    repo.git("branch", "old")
    repo.git("switch", "-qc", "topic")
    head = repo.commit("A change")
    hosted = github.host(repo, by_path=True)
    first, second, closed = (hosted.open_pull("topic", base) for base in ("main", "stable", "old"))
    closed.state = "closed"
    run = CI(github, hosted).run(head, event="pull_request", branch="topic").fields["id"]
    assert repo.release("triage", "find-prs", run).out == "1\n2\n"
    assert repo.release("triage", "find-prs", run, "--json").json == {"prs": [1, 2]}

    first.state = second.state = "closed"
    assert repo.release("triage", "find-prs", run, "--json", code=1).json == {"prs": []}
