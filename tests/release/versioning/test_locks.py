"""The lock files here are cut down from what uv, Poetry, PDM and Cargo write. `@` is our version."""

import pytest

REGISTRY = 'source = { registry = "https://example.invalid/simple" }'
UV = {
    "pyproject.toml": '[project]\nname = "Demo"\nversion = "@"\n',
    "side/pyproject.toml": '[project]\nname = "side"\nversion = "7.0"\ndependencies = ["demo==@"]\n'
    '[dependency-groups]\nold = ["demo>=0.1"]\n',
    "uv.lock": 'version = 1\n\n[[package]]\nname = "demo"\nversion = "@"\nsource = { editable = "." }\n\n'
    f'[[package]]\nname = "other"\nversion = "1.0.0"\n{REGISTRY}\n\n'
    '[[package]]\nname = "side"\nversion = "7.0"\nsource = { directory = "side" }\n\n[package.metadata]\n'
    'requires-dist = [{ name = "demo", specifier = "==@" }, { name = "other", specifier = "==1.0.0" }]\n\n'
    '[package.metadata.requires-dev]\nold = [{ name = "demo", specifier = ">=0.1" }]\n',
}
CARGO = {
    "Cargo.toml": '[workspace.package]\nversion = "@"\n',
    "a/Cargo.toml": '[package]\nname = "a"\nversion.workspace = true\n',
    "b/Cargo.toml": '[package]\nname = "b"\nversion = "3.0.0"\n',
    "Cargo.lock": '[[package]]\nname = "a"\nversion = "0.3.0"\nsource = "registry+https://example.invalid"\n\n'
    '[[package]]\nname = "a"\nversion = "@"\n\n'
    '[[package]]\nname = "b"\nversion = "3.0.0"\ndependencies = [\n "a 0.3.0",\n "a @",\n]\n',
}
MEMBERS = {
    "core/pyproject.toml": '[project]\nname = "demo-core"\nversion = "@"\n',
    "cli/pyproject.toml": '[project]\nname = "cli"\nversion = "@"\ndependencies = ["demo-core==@"]\n',
}
POETRY = MEMBERS | {
    "pyproject.toml": '[project]\nname = "demo"\nversion = "@"\nrequires-python = ">=3.11"\n'
    'dependencies = ["demo-core==@", "cli"]\n'
    '[tool.poetry.dependencies]\ndemo-core = {path = "core"}\ncli = {path = "cli"}\n',
    "poetry.lock": '[[package]]\nname = "cli"\nversion = "@"\n\n[package.dependencies]\ndemo-core = "@"\n\n'
    '[package.source]\ntype = "directory"\nurl = "cli"\n\n'
    '[[package]]\nname = "demo-core"\nversion = "@"\n\n[package.source]\ntype = "directory"\nurl = "core"\n\n'
    '[metadata]\ncontent-hash = "HASH"\n',
}
PDM = MEMBERS | {
    "pyproject.toml": '[project]\nname = "demo"\nversion = "@"\nrequires-python = ">=3.11"\n'
    'dependencies = ["demo-core==@"]\n',
    "pdm.lock": '[metadata]\ncontent_hash = "sha256:HASH"\n\n'
    '[[package]]\nname = "cli"\nversion = "@"\npath = "./cli"\ndependencies = [\n    "demo-core==@",\n]\n\n'
    '[[package]]\nname = "demo-core"\nversion = "@"\npath = "./core"\n',
}
# As Poetry 2.5 and PDM 2.29 compute them, for 1.0.0 and 1.1.0.
POETRY_HASHES = (
    "b8b6b7a43c5354ac4155f8e6a5bf9c5ec7ab8e70b3c2fd0a57f037366ec63f1b",
    "3d529c4ebaf5acbc6e622742978909fc1025cdc369bb7a44afbcde0083cf2253",
)
PDM_HASHES = (
    "05590a547a9bc8d9f778ee13a0c3c3409f9cfa3fa01f9e9f9f2ba8c7da3fb489",
    "021fab20f0dfbaaf92594e7db4d337dd0a4e44822c8ae21e2919a67a1e307a09",
)


def at(version, files, content_hash=""):
    return {path: text.replace("@", version).replace("HASH", content_hash) for path, text in files.items()}


def contents(repo, files):
    return {path: (repo.path / path).read_bytes().decode() for path in files}


@pytest.mark.parametrize("with_settings", [False, True])
@pytest.mark.parametrize(
    ("files", "hashes"),
    [(UV, ("", "")), (CARGO, ("", "")), (POETRY, POETRY_HASHES), (PDM, PDM_HASHES)],
    ids=["uv", "cargo", "poetry", "pdm"],
)
def test_only_our_own_entries_change(repo, files, hashes, with_settings):
    repo.commit("Start", at("1.0.0", files, hashes[0]))
    if with_settings:
        repo.release("init")
    assert repo.release("bump", "minor", "--commit").err == ""
    assert contents(repo, files) == at("1.1.0", files, hashes[1])
    assert repo.git("status", "--porcelain", "--untracked-files=no") == ""


@pytest.mark.parametrize(
    ("files", "lock", "spelled"), [(UV, "uv.lock", "1.1.0.dev0"), (CARGO, "Cargo.lock", "1.1.0-dev.0")]
)
def test_a_lock_keeps_its_own_spelling_and_line_endings(repo, files, lock, spelled):
    files = {path: text.replace("\n", "\r\n") for path, text in files.items()}
    repo.commit("Start", at("1.0.0", files))
    repo.release("bump", "1.1.0.dev")
    assert contents(repo, [lock])[lock] == at(spelled, files)[lock]
    repo.release("bump", "--check")


def test_a_stale_entry_is_reported(repo):
    repo.commit("Start", at("1.0.0", UV) | {"uv.lock": at("0.9.0", UV)["uv.lock"]})
    assert "uv.lock:5  0.9.0" in repo.release("bump", "--check", code=1).out


def test_a_hash_that_was_already_wrong_is_not_made_to_look_right(repo):
    repo.commit("Start", at("1.0.0", POETRY, "0" * 64))
    assert "content hash in poetry.lock" in repo.release("bump", "minor").err
    assert contents(repo, POETRY) == at("1.1.0", POETRY, "0" * 64)


def test_init_leaves_out_a_lock_that_releases_leave_stale(repo):
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        repo.commit(f"Release {version}", at(version, UV) | {"uv.lock": at("1.0.0", UV)["uv.lock"]})
        repo.git("tag", f"v{version}")
    assert "1.2.0 and 1.1.0 left stale" in repo.release("init").out
    repo.release("bump", "minor")
    assert "uv.lock" not in repo.git("diff", "--name-only")


@pytest.mark.parametrize("tool", ["pip-compile with Python 3.13", "uv via the following command:"])
def test_compiled_requirements_are_left_alone(repo, tool):
    compiled = f"#\n# This file is autogenerated by {tool}\n#\ndemo==0.9.0\n    # via other\n"
    repo.commit("Start", {"pyproject.toml": at("1.0.0", UV)["pyproject.toml"], "requirements/docs.txt": compiled})
    repo.release("bump", "minor")
    assert repo.git("diff", "--name-only") == "pyproject.toml"


@pytest.mark.parametrize(("lock", "message"), [("gone/uv.lock", "does not exist"), ("VERSION", "not a lock file")])
def test_a_lock_that_makes_no_sense_is_named(repo, lock, message):
    repo.commit("Start", {"VERSION": "1.0\n", "rlrelease.toml": f'[version]\nlocks = ["{lock}"]\n'})
    error = repo.release("bump", "minor", code=2).err
    assert lock in error
    assert message in error
