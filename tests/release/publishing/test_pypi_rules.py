import io
import json
import tarfile

import pytest

from tests.support.projects import wheel
from tools.release.publishing import checks
from tools.release.publishing.distributions import Distribution

from .test_publish import publish


def refusals(path):
    assert checks.problems(Distribution.at(path)) == []
    return [problem.message for problem in checks.problems(Distribution.at(path), pypi_rules=True)]


def sdist(folder, stem, name, headers="", files=()):
    folder.mkdir(exist_ok=True)
    contents = {"PKG-INFO": f"Metadata-Version: 2.4\nName: {name}\nVersion: 1.0\n{headers}\n", "setup.py": ""}
    with tarfile.open(path := folder / f"{stem}.tar.gz", "w:gz") as archive:
        for member, text in (contents | dict.fromkeys(files, "")).items():
            info = tarfile.TarInfo(f"{stem}/{member}")
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return path


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("Classifier: Topic :: Nonsense", "unknown classifier"),
        ("Classifier: Natural Language :: Ukranian", "Use 'Natural Language :: Ukrainian'"),
        ("Classifier: Topic :: Communications :: Chat :: AOL Instant Messenger", "Remove it"),
        (f"Project-URL: {'x' * 33}, https://example.org", "URL label"),
        ("Project-URL: Home, example.org/docs", "the URL 'example.org/docs'"),
        ("Project-URL: Source, git+https://example.org/a.git", "the URL"),
        ("Project-URL: Home, https://example.org:port", "the URL"),
        ("Home-page: UNKNOWN", "the URL"),
        ("Download-URL: ftp://example.org/a", "the URL"),
        ("Author-email: nobody", "email address 'nobody'"),
        ("Maintainer-email: Dev <dev@nodot>", "email address"),
        ("Provides-Dist: a @ https://example.org/a.whl", "requirement by URL"),
        (f"Summary: {'x' * 513}", "summary"),
    ],
)
def test_metadata_that_pypi_refuses(dist, header, said):
    [refusal] = refusals(wheel(dist, headers=[header]))
    assert said in refusal


@pytest.mark.parametrize("header", ["Requires-Python: 3.11", "Provides-Extra: two words", "Requires-Dist: numpy>=1.*"])
def test_metadata_that_packaging_refuses_is_refused_for_any_index(dist, header):
    [problem] = checks.problems(Distribution.at(wheel(dist, headers=[header])))
    assert header.partition(":")[0].lower() in problem.message


def test_usual_metadata_passes(dist):
    headers = [
        "Classifier: Programming Language :: Python :: 3.13",
        f"Project-URL: {'x' * 32}, https://example.org:8080/a?b#c",
        'Author-email: "Dev, A." <a@example.org>, B <b@example.org>',
        "Maintainer-email: Zoë <z+pypi@example.org>",
    ]
    assert refusals(wheel(dist, "two-words", headers=headers)) == []


@pytest.mark.parametrize(
    ("platforms", "count"),
    [
        ("macosx_10_13_x86_64 macosx_14_0_arm64 macosx_26_0_universal2 manylinux_2_39_riscv64 win_arm64", 0),
        ("musllinux_1_2_aarch64 ios_13_0_arm64_iphoneos android_24_arm64_v8a pyemscripten_2025_0_wasm32", 0),
        ("macosx_14_2_arm64 macosx_16_0_arm64 macosx_11_0_aarch64 pyodide_2024_0_wasm32 ios_13_0_arm64", 1),
        ("manylinux1_aarch64 manylinux_2_17_amd64 musllinux_1_2_ppc64 android_24_arm64 freebsd_14_0_amd64", 1),
    ],
)
def test_platform_tags(dist, platforms, count):
    for platform in platforms.split():
        assert len(refusals(wheel(dist, tag=f"cp312-abi3-{platform}"))) == count, platform


def test_a_files_name_must_be_normalized(dist):
    assert "as demo- is" in refusals(wheel(dist, "Demo"))[0]
    assert "as a_b- is" in refusals(wheel(dist, "a.b"))[0]
    assert "as a_b-1.0.tar.gz is" in refusals(sdist(dist, "a-b-1.0", "a-b"))[0]
    assert refusals(sdist(dist, "a_b-1.0", "A.b")) == []


def test_a_licence_is_stated_once_and_its_files_are_there(dist):
    assert refusals(sdist(dist, "a-1.0", "a", "License-File: docs/COPYING", ["docs/COPYING"])) == []
    assert "lacks (COPYING)" in refusals(sdist(dist, "a-1.0", "a", "License-File: COPYING"))[0]
    assert "both License" in refusals(sdist(dist, "a-1.0", "a", "License: MIT\nLicense-Expression: MIT"))[0]


def test_a_large_file_needs_a_raised_limit(dist, odd):
    wheel(dist, files={"demo.py": "#" * (1 << 20)})
    (dist / "rlrelease.toml").write_text("[publish]\nmax-file-mib = 1\n")
    assert "PyPI refuses a file of over 1 MiB" in publish(dist, odd.url, code=1).err
    publish(dist, odd.url, "--dry-run", "--no-pypi-rules")

    page = json.dumps({"files": [{"filename": "demo-0.5.0.tar.gz", "url": "old", "size": 2 << 20}]})
    odd.pages["/simple/demo/"] = (200, page, {"Content-Type": "application/vnd.pypi.simple.v1+json"})
    publish(dist, odd.url, "--dry-run")
