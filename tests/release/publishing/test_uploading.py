"""What goes with an upload, and how its success is read back."""

import base64
import json

import pytest

from tests.support.projects import wheel
from tools.release.publishing import distributions, targets, uploading
from tools.release.publishing.distributions import Distribution, digest

from .test_publish import WHEEL, publish


def page(sha256):
    return 200, f'<a href="{WHEEL}#sha256={sha256}">'


def attest(file, sha256):
    statement = json.dumps({"subject": [{"name": file.name, "digest": {"sha256": sha256}}]})
    envelope = {"statement": base64.b64encode(statement.encode()).decode(), "signature": ""}
    file.with_name(f"{file.name}.publish.attestation").write_text(json.dumps({"version": 1, "envelope": envelope}))


def after_the_upload(odd, answer):
    def on_post():
        odd.pages["/simple/demo/"] = answer
        return 200, "<html>Welcome</html>"

    odd.on_post = on_post


@pytest.fixture
def pypi(odd, monkeypatch):
    """The odd index, which we and twine both take for PyPI."""
    monkeypatch.setitem(targets._PYPI_INDEXES, "127.0.0.1", f"{odd.url}simple/")
    monkeypatch.setattr("twine.auth.Resolver.is_pypi", lambda self: True)
    return odd


@pytest.mark.parametrize("answer", [(404, ""), (200, "<html>Welcome</html>"), (403, "No reading")])
def test_an_upload_that_is_never_listed_is_not_called_uploaded(dist, odd, waits, answer):
    wheel(dist)
    after_the_upload(odd, answer)
    outcome = publish(dist, odd.url)
    assert f"warning: The upload of {WHEEL} could not be confirmed" in outcome.err
    assert "uploaded" not in outcome.out.lower()
    assert sum(waits) == uploading.OTHERS_LIST_WITHIN
    odd.pages.clear()
    assert publish(dist, odd.url, "--json").json["unconfirmed"] == [WHEEL]


def test_an_index_is_given_time_to_list_an_upload(dist, odd, waits):
    listed = page(digest(wheel(dist)))
    uploading.time.sleep = lambda seconds: odd.pages.update({"/simple/demo/": listed})
    assert "Uploaded 1 file" in publish(dist, odd.url).out


def test_an_upload_that_is_listed_with_other_bytes_fails(dist, odd):
    wheel(dist)
    after_the_upload(odd, page("0" * 64))
    assert "other bytes than were sent" in publish(dist, odd.url, code=1).err


def test_signatures_are_sent_or_named(dist, odd):
    file = wheel(dist)
    attest(file, digest(file))
    for suffix in (".asc", ".sigstore.json", ".txt"):
        file.with_name(WHEEL + suffix).write_text("signed")
    after_the_upload(odd, page(digest(file)))

    assert f"With the files: {WHEEL}.asc" in publish(dist, odd.url, "--dry-run").out
    result = publish(dist, odd.url, "--json").json

    assert result["signatures"] == [f"{WHEEL}.asc", f"{WHEEL}.publish.attestation"]
    assert all(field in odd.posts[0] for field in (b'name="gpg_signature"', b'name="attestations"'))
    assert [warning.split()[0] for warning in result["warnings"]] == [f"{WHEEL}.sigstore.json"]
    assert publish(dist, odd.url).err.count("which the index already has") == 3


def test_a_real_index_stores_the_signature_that_was_copied_with_a_wheel(dist, url, store, tmp_path):
    file = wheel(tmp_path / "elsewhere")
    file.with_name(f"{WHEEL}.asc").write_text("signed")
    distributions.copy(Distribution.at(file), dist)
    publish(dist, url)
    assert (store / f"{WHEEL}.asc").read_text() == "signed"


def test_an_attestation_that_an_index_would_refuse_stops_all(dist, odd):
    wheel(dist, "a")
    attest(wheel(dist), "0" * 64)
    assert "attests other bytes" in publish(dist, odd.url, code=1).err
    (dist / f"{WHEEL}.publish.attestation").write_bytes(b"\xff")
    assert "is not an attestation" in publish(dist, odd.url, code=1).err
    assert odd.posts == []


def test_pypi_is_not_sent_what_it_would_refuse_or_discard(dist, pypi, monkeypatch):
    file = wheel(dist)
    attest(file, digest(file))
    file.with_name(f"{WHEEL}.asc").write_text("signed")
    monkeypatch.setenv("TWINE_PASSWORD", "pypi-token")
    after_the_upload(pypi, page(digest(file)))
    said = publish(dist, pypi.url).err
    assert all(reason in said for reason in ("discards PGP signatures", "only with trusted publishing"))
    assert not any(field in pypi.posts[0] for field in (b"gpg_signature", b"attestations"))


def test_trusted_publishing_asks_for_a_current_token_before_each_file(dist, pypi, monkeypatch, waits):
    wheel(dist, "a")
    attest(file := wheel(dist), digest(file))
    monkeypatch.setattr("twine.auth.Resolver.make_trusted_publishing_token", lambda self: f"minted-{len(pypi.posts)}")
    pypi.on_post = lambda: (200, "") if len(pypi.posts) == 1 else (400, pypi.logins[-1])

    said = publish(dist, pypi.url, code=2).err

    assert pypi.logins == ["__token__:minted-0", "__token__:minted-1"]
    assert b'name="attestations"' in pypi.posts[1]
    assert "minted" not in said
