import pytest

from tests.support.community import CI_FILE, Community


@pytest.fixture
def start(github, tmp_path):
    """Makes the community, with these settings and files on its trunk."""

    def make(settings=None, files=None):
        return Community(github, tmp_path, {**({"rlrelease.toml": settings} if settings else {}), **(files or {})})

    return make


@pytest.fixture
def team(start):
    """With no settings and no workflow files."""
    return start()


@pytest.fixture
def queued(start):
    return start("[merge]\nqueue = true\n", CI_FILE)
