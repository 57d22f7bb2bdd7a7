import pytest

from tests.support.repos import Repository

from .samples import ENVIRONMENT, ONE_PAIR


@pytest.fixture(autouse=True, scope="module")
def _environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def repo(tmp_path):
    return Repository.create(tmp_path / "repo", "--initial-branch=main")


@pytest.fixture
def one_pair(monkeypatch):
    monkeypatch.setattr(*ONE_PAIR)
