import pytest

from tools.release.github import pulls
from tools.release.project import Project


@pytest.fixture
def client(hosted, repo):
    hosted.open_pull("topic")
    return Project.open(repo.path).github


def test_writes_stay_under_the_limit_for_a_minute_and_say_why_they_wait(github, client, clock, caplog):
    github.limits.writes_a_minute = 80
    for number in range(200):
        assert bool(clock.waits) == (number > 80)
        pulls.edit(client, 1, title=f"Title {number}")
    assert (github.limits.refusals, sum(clock.waits)) == (0, 122)
    assert "Made 160 writes so far" in caplog.text


def test_a_server_without_rate_limits_is_not_waited_for(github, client, clock):
    github.limits.remaining = None
    for number in range(90):
        pulls.edit(client, 1, title=f"Title {number}")
    assert clock.waits == []
