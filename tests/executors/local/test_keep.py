"""What survives from one run to the next."""

import pytest

from sluice.config import policy
from tests.executors.local.rig import command

PASSED = {"setup": "passed", "test": "passed"}
FAILED = {"setup": "passed", "test": "failed"}


def keeping(shell, *patterns):
    return command(shell, keep=list(patterns or ["cache"]))


def test_nothing_is_kept_by_default(rig):
    for _ in range(2):
        assert rig.run(command("mkdir .venv node_modules ../beside")).states == PASSED


def test_only_what_a_passing_run_left_is_kept(rig):
    rig.run(keeping("mkdir -p cache a/cache; echo one | tee cache/f a/cache/f a/other"))
    assert rig.run(keeping("echo two | tee cache/f cache/new; false")).states == FAILED
    assert rig.run(keeping("echo two >cache/f; sleep 60"), timeout=1).ending().how == "timeout"
    run = rig.run(
        keeping("grep one cache/f && grep one a/cache/f && test $(ls a cache | wc -w) = 4")
    )
    assert run.states == PASSED, run.text


def test_a_control_gets_nothing_that_was_kept(rig):
    rig.run(keeping("mkdir cache"))
    assert rig.run(keeping("test -e cache"), fresh=True).states == FAILED
    assert rig.run(keeping("test -e cache")).states == PASSED


def test_a_tracked_file_is_never_kept(rig, project):
    project.commit({"cache/tracked": "one\n"})
    assert rig.run(keeping("touch cache/made")).states == PASSED
    project.commit({"cache/tracked": None, ".gitattributes": "*.png binary\n"})
    assert rig.run(keeping("test -e cache/made && test ! -e cache/tracked")).states == PASSED
    project.commit({"cache/made": "tracked\n"})
    assert rig.run(keeping("grep tracked cache/made")).states == PASSED


def test_keeping_never_moves_files_through_a_link(rig, project, tmp_path):
    (theirs := tmp_path / "theirs/cache").mkdir(parents=True)
    project.commit({"a/file": ""})
    rig.run(keeping("mkdir a/cache"))
    rig.run(keeping(f"rm -r a; ln -s '{theirs.parent}' a; false"))
    assert rig.run(keeping("test -d a/cache")).states == PASSED
    assert theirs.is_dir()


def test_the_packages_that_the_first_releases_init_kept_are_not_kept():
    line = 'keep = [".venv", "node_modules", "/target"]'
    written = f'[tests]\r\n{line}  # survives between runs\r\ncommand = "true"\r\n'
    assert policy.parse(written.encode()).keep == ("/target",)
    assert len(policy.parse(f'[tests]\n{line}\ncommand = "true"'.encode()).keep) == 3


GENERATE = """fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if let Ok(text) = std::fs::read("value") {
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/value.rs", text).unwrap();
    }
}"""
CRATE = {
    ".gitignore": "target\n",
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "build.rs": GENERATE,
    "value": "5",
    "src/main.rs": 'fn main() { assert_eq!(include!(concat!(env!("OUT_DIR"), "/value.rs")), 5) }',
    "src/bin/old.rs": "fn main() {}",
}


@pytest.mark.parametrize("change", [{"value": "6"}, {"value": None}, {"src/bin/old.rs": None}])
def test_a_kept_cargo_folder_hides_no_breakage(rig, project, cargo, change):
    text = keeping("cargo build && target/debug/shop && target/debug/old", "/target")
    project.commit(CRATE)
    assert "Compiling" in rig.run(text).text
    again = rig.run(text)
    assert (again.states, "Compiling" in again.text) == (PASSED, False), again.text
    project.commit(change)
    assert rig.run(text).states == FAILED


BACKEND = """import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/lib-1-py3-none-any.whl", "w") as wheel:
        wheel.write("lib.py")
        wheel.writestr("lib-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: lib\\nVersion: 1")
        wheel.writestr("lib-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("lib-1.dist-info/RECORD", "")
    return "lib-1-py3-none-any.whl"
"""
LOCAL_PACKAGE = {
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\ndependencies = ["lib"]\n'
    '[tool.uv.sources]\nlib = { path = "packages/lib" }\n',
    "packages/lib/pyproject.toml": '[project]\nname = "lib"\nversion = "1"\n'
    '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "packages/lib/backend.py": BACKEND,
    "packages/lib/lib.py": "",
}


def test_uvs_cache_does_not_stand_in_for_a_changed_local_package(rig, project):
    text = command("git diff-index --quiet HEAD && uv run --offline python -c 'import lib'")
    project.commit(LOCAL_PACKAGE)
    assert (run := rig.run(text)).states == PASSED, run.text
    project.commit({"packages/lib/lib.py": "assert False"})
    assert rig.run(text).states == FAILED
