import hashlib
import json
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.projects import wheel
from tests.support.repos import release
from tools.release.errors import ReleaseError
from tools.release.publishing import index as index_module
from tools.release.publishing.local_index import local_index
from tools.release.publishing.targets import find_target
from tools.release.publishing.uploading import check_access
from tools.release.settings import Settings, load_from

TOKEN = "pypi-s3cr/et"
WHEEL = "demo-0.6.0-py3-none-any.whl"


def publish(dist, url, *flags, code=0):
    return release("-C", dist, "publish", ".", "--repository-url", url, *flags, code=code)


def statuses(outcome):
    assert all(upload.keys() == {"path", "name", "version", "sha256", "status"} for upload in outcome.json["uploads"])
    return [(upload["name"], upload["status"]) for upload in outcome.json["uploads"]]


def test_uploads_requirements_first_and_resumes_by_hash(dist, url, store):
    wheel(dist, "app", requires=["core"])
    wheel(dist, "core")
    assert statuses(publish(dist, url, "--dry-run", "--json")) == [("core", "new"), ("app", "new")]
    assert not any(store.iterdir())

    wheel(store, "core")
    assert statuses(publish(dist, url, "--json")) == [("core", "present"), ("app", "uploaded")]
    assert {path.read_bytes() for path in store.iterdir()} == {path.read_bytes() for path in dist.iterdir()}
    assert "Uploaded 0 files" in publish(dist, url).out


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"tag": "cp311-cp311-linux_x86_64"}, "platform tag linux_x86_64"),
        ({"version": "0.6.0+cpu"}, "local version (+cpu)"),
        ({"requires": ["dep @ file:///dep"]}, "requirement by URL"),
        ({"headers": ["Classifier: Private :: Do Not Upload"]}, "not for upload"),
    ],
)
def test_one_file_that_pypi_would_refuse_stops_all(dist, url, store, last, message):
    wheel(dist, "a", tag="cp311-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64")
    wheel(dist, "b", tag="cp311-cp311-macosx_11_0_arm64")
    wheel(dist, "c", **last)

    assert message in publish(dist, url, code=1).err
    assert not any(store.iterdir())
    assert "Uploaded 3 files" in publish(dist, url, "--no-pypi-rules").out


def test_the_same_name_with_other_bytes_stops_all(dist, url, store):
    wheel(dist, "a")
    wheel(dist)
    wheel(store, files={"demo.py": "other"})
    assert f"{WHEEL}: The index has this name with other bytes" in publish(dist, url, code=1).err
    assert [path.name for path in store.iterdir()] == [WHEEL]


def test_a_folder_of_several_versions_needs_a_choice(dist, url, store):
    wheel(dist)
    wheel(dist, version="0.7.0.dev1")
    assert "Choose one with --version" in publish(dist, url, code=1).err
    assert "demo-0.7.0.dev1" in publish(dist, url, "--version", "0.6.0").out
    assert [path.name for path in store.iterdir()] == [WHEEL]


def test_a_newer_record_of_a_build_is_refused(dist, url):
    wheel(dist)
    (dist / ".rlrelease.json").write_text('{"format": 2, "files": []}')
    assert "Upgrade rlrelease" in publish(dist, url, code=2).err


@pytest.mark.parametrize("listing", ["json", "md5", "no hash"])
def test_every_kind_of_listing_is_compared(dist, odd, listing):
    data = wheel(dist).read_bytes()
    files = [{"filename": WHEEL, "url": WHEEL, "hashes": {"sha256": hashlib.sha256(data).hexdigest()}}]
    odd.pages[f"/{WHEEL}"] = (200, data)
    odd.pages["/simple/demo/"] = {
        "json": (200, json.dumps({"files": files}), {"Content-Type": "application/vnd.pypi.simple.v1+json"}),
        "md5": (200, f"<A HREF='/{WHEEL}#md5={hashlib.md5(data).hexdigest()}'>"),
        "no hash": (200, f'<a href="../../{WHEEL}">'),
    }[listing]

    assert statuses(publish(dist, f"{odd.url}legacy/", "--json")) == [("demo", "present")]
    wheel(dist, files={"demo.py": "other"})
    assert "other bytes" in publish(dist, f"{odd.url}legacy/", code=1).err


def test_what_an_index_only_points_to_is_not_in_it(dist, odd, url, store, waits):
    wheel(dist)
    wheel(store)
    odd.pages["/simple/demo/"] = (303, "", {"Location": f"{url}simple/demo/"})
    assert statuses(publish(dist, odd.url, "--json")) == [("demo", "uploaded")]


def test_an_upload_whose_answer_is_lost_counts(dist, odd):
    sha256 = hashlib.sha256(wheel(dist).read_bytes()).hexdigest()

    def store_and_fail():
        odd.pages["/simple/demo/"] = (200, f'<a href="{WHEEL}#sha256={sha256}">')
        return 502, "Bad gateway"

    odd.on_post = store_and_fail
    assert statuses(publish(dist, odd.url, "--json")) == [("demo", "uploaded")]


@pytest.mark.parametrize("source", ["variables", "pypirc", "address"])
def test_a_token_reaches_the_index_and_no_message(dist, odd, monkeypatch, source):
    wheel(dist)
    odd.on_post = lambda: (403, f"<html><body>Bad login {odd.logins[-1]}</body></html>")
    flags = ["--repository-url", odd.url]
    if source == "variables":
        monkeypatch.setenv("TWINE_PASSWORD", TOKEN)
    elif source == "pypirc":
        section = f"[own]\nrepository = {odd.url}\nusername = __token__\npassword = {TOKEN}\n"
        (Path.home() / ".pypirc").write_text(f"[distutils]\nindex-servers = own\n{section}")
        flags = ["--repository", "own"]
    else:
        flags[1] = odd.url.replace("//", "//__token__:pypi-s3cr%2Fet@")

    outcome = release("-C", dist, "publish", ".", *flags, "--json", code=2)

    assert odd.logins == [f"__token__:{TOKEN}"]
    assert "403 Forbidden: Bad login __token__:***" in outcome.err
    assert "s3cr" not in outcome.out + outcome.err


@pytest.mark.parametrize("address", ["http://me:s3cr/et@127.0.0.1", "me:s3cret@127.0.0.1", "http://[s3cret", ""])
def test_a_bad_address_is_not_repeated(address):
    with pytest.raises(ReleaseError) as caught:
        find_target(Settings(), repository_url=address)
    assert "s3cr" not in str(caught.value)


def test_an_index_that_is_down_or_silent_is_a_message(dist, odd, monkeypatch):
    wheel(dist)
    monkeypatch.setattr(index_module, "READ_SECONDS", 0.1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        error = publish(dist, f"http://me:s3cret@{address}", code=2).err
        assert f"Cannot reach the index at http://{address}/simple/demo/ (Connection refused)" in error
        ours.listen()
        assert "timed out" in publish(dist, f"http://{address}", code=2).err

    odd.pages["/simple/demo/"] = (503, "Down for repairs")
    assert "Down for repairs" in publish(dist, odd.url, code=2).err
    assert odd.logins == []


def test_the_target_is_the_flag_then_the_variable_then_the_setting_then_pypi(monkeypatch):
    table = b"[publish]\nrepository-url = 'https://a.invalid'\nindex-url = 'https://a.invalid/+simple'\n"
    settings = load_from({"rlrelease.toml": table}.get)

    assert find_target(Settings()).index_url == "https://pypi.org/simple/"
    assert find_target(settings).index_url == "https://a.invalid/+simple/"
    monkeypatch.setenv("TWINE_REPOSITORY_URL", "https://b.invalid/legacy/")
    assert find_target(settings).index_url == "https://b.invalid/simple/"
    assert find_target(settings, repository="testpypi").index_url == "https://test.pypi.org/simple/"


def test_pypi_without_a_token_asks_twine_for_trusted_publishing(monkeypatch):
    minted = [None, TOKEN]
    monkeypatch.setattr("twine.auth.Resolver.make_trusted_publishing_token", lambda self: minted.pop(0))
    with pytest.raises(ReleaseError, match="There is no token"):
        check_access(find_target(Settings()))
    check_access(find_target(Settings()))
    assert minted == []


def test_the_local_index_frees_its_port(store):
    with local_index(store) as target:
        check_access(target, ["demo"])
    with socket.create_server(("127.0.0.1", urlsplit(target.url).port)) as again:
        assert again.getsockname()[1] == urlsplit(target.url).port
