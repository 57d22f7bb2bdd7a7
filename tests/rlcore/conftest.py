import pytest

from rlcore._private_api import tensordicts


@pytest.fixture(params=["private", "public"])
def tensordict_api(request, monkeypatch):
    """Runs a test with tensordict's private attributes, and again with its public API alone."""
    if request.param == "public":
        monkeypatch.setattr(tensordicts, "USE_PRIVATE", False)
