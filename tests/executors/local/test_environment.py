"""What checks are told, and what they do not share with the user's own builds."""

import json
import shutil
import tarfile
import zipfile

import pytest

from tests.executors.local.rig import command

pytestmark = pytest.mark.usefixtures("odd_place")


def passes(rig, shell, **settings):
    run = rig.run(command(shell, **settings))
    assert run.states == {"setup": "passed", "test": "passed"}, run.text
    return run


@pytest.mark.parametrize("verb", ["submit", "check"])
def test_checks_are_told_the_target_and_its_tip(project, tmp_path, verb):
    project.policy(command(f"echo \"$SLUICE_TARGET $SLUICE_BASE\" >'{tmp_path}/told'"))
    work = project.branch("work")
    tip = project.commit({"later": ""})
    work.sluice(verb)
    assert (tmp_path / "told").read_text() == f"main {tip}\n"


def test_variables_lead_to_the_checkout_and_not_to_a_worktree(rig, project, monkeypatch, tmp_path):
    project.commit({"my pins.txt": "", "include/a.h": ""})
    project.write({"dist/old.whl": ""})
    given = {
        "PIP_CONSTRAINT": f"{project.path}/my pins.txt",
        "UV_PROJECT": str(project.branch("agent").path),
        "CFLAGS": f"-O2 -I{project.path}/include -I/usr/include",
        "PIP_FIND_LINKS": f"/usr file://{project.path}/dist",
        "GOPRIVATE": f"example.com{project.path}",
        "DATA": f"{project.path}/dist",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    passes(rig, f"env >'{tmp_path}/env'", env=["DATA"])
    seen = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().splitlines())
    assert {name: seen[name] for name in given if name in seen} == {
        "PIP_CONSTRAINT": f"{seen['PWD']}/my pins.txt",
        "UV_PROJECT": seen["PWD"],
        "CFLAGS": f"-O2 -I{seen['PWD']}/include -I/usr/include",
        "GOPRIVATE": given["GOPRIVATE"],
        "DATA": given["DATA"],
    }


def crate(folder):
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n'
    return {f"{folder}/Cargo.toml": manifest, f"{folder}/src/lib.rs": ""}


@pytest.mark.usefixtures("cargo")
@pytest.mark.parametrize("where", ["CARGO_HOME", "above the checkout", "variables"])
def test_cargo_builds_where_it_would_by_default(rig, project, tmp_path, monkeypatch, where):
    own = {"own/.cargo/config.toml": '[build]\ntarget-dir = "out"\n'}
    project.commit(crate(".") | crate("nested") | crate("named") | crate("own") | own)
    shared, names = tmp_path / "shared", []
    if where == "variables":
        for name in (names := ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]):
            monkeypatch.setenv(name, str(shared))
    else:
        (folder := tmp_path / (".cargo" if where != "CARGO_HOME" else "cargo")).mkdir()
        settings = f'[build]\ntarget-dir = "{shared}"\nbuild-dir = "{shared}"\n'
        (folder / "config.toml").write_text(settings)
        monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    steps = [
        f"'{shutil.which('cargo')}' build && ls target/debug/libshop.rlib",
        "(cd nested/src && cargo build) && ls nested/target/debug/libshop.rlib",
        "cargo build --manifest-path named/Cargo.toml && ls named/target/debug/libshop.rlib",
        "(cd own && cargo build) && ls own/out/debug/libshop.rlib",
    ]
    passes(rig, " && ".join(steps), env=names)
    assert not shared.exists()


def unshared(path):
    """A command that passes if the file is in the checkout, and nowhere else too."""
    check = f"import glob, os; [path] = glob.glob('{path}'); assert os.stat(path).st_nlink == 1"
    return f'python -c "{check}; assert os.path.realpath(path).startswith(os.getcwd())"'


@pytest.mark.parametrize("mode", ["hardlink", "symlink"])
def test_uv_copies_from_its_cache(rig, project, monkeypatch, mode):
    with zipfile.ZipFile(project.path / "dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    project.commit({})
    monkeypatch.setenv("UV_LINK_MODE", mode)
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    passes(rig, unshared("packages/dep.py"), setup="uv pip install --target packages *.whl")


LINKING_PNPM = {"pnpm-workspace.yaml": "enableGlobalVirtualStore: true\n"}
LINKING_BUN = {"bunfig.toml": '[install]\nlinker = "isolated"\nglobalStore = true\n'}
LINKING_YARN = {".yarnrc.yml": "nodeLinker: node-modules\nnmMode: hardlinks-global\n"}


@pytest.mark.parametrize(
    ("name", "install", "files"),
    [
        ("pnpm", "pnpm install", LINKING_PNPM),
        ("pnpm", '"$DIRECT" install', LINKING_PNPM),
        ("pnpm10", "pnpm -C . install", LINKING_PNPM),
        ("bun", "bun install", {}),
        ("bun", "bun install", LINKING_BUN),
        ("yarn4", "yarn", LINKING_YARN | {"yarn.lock": ""}),
    ],
)
def test_node_packages_are_copied_from_the_cache(
    rig, project, tmp_path, monkeypatch, tool, name, install, files
):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/package.json").write_text('{"name": "dep", "version": "1.0.0"}')
    (tmp_path / "package/index.js").write_text("1")
    with tarfile.open(project.path / "dep.tgz", "w:gz") as archive:
        archive.add(tmp_path / "package", "package")
    check = unshared("node_modules/dep/index.js")
    manifest = {"dependencies": {"dep": "file:dep.tgz"}, "scripts": {"test": check}}
    project.commit({"package.json": json.dumps(manifest), **files})
    tool(name)
    monkeypatch.setenv("npm_config_package_import_method", "hardlink")
    monkeypatch.setenv("YARN_ENABLE_TELEMETRY", "0")
    run = passes(rig, "npm test", setup=install.replace("$DIRECT", str(shutil.which("pnpm"))))
    assert "npm warn Unknown" not in run.text
