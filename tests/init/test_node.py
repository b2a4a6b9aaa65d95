"""Under the policy from `init`, the real npm, pnpm, yarn and bun give a fresh clone's verdicts."""

import io
import json
import tarfile

import pytest

PASSED = {"setup": "passed", "test": "passed"}


def tarball(name):
    """Its install script reads the project's source, as prisma's does."""
    scripts = {"postinstall": 'cp "$INIT_CWD/schema" made'}
    content = json.dumps({"name": name, "version": "1.0.0", "scripts": scripts}).encode()
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        (info := tarfile.TarInfo("package/package.json")).size = len(content)
        tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def package(*dependencies, **scripts):
    # `install` sees the folder named patches, so its result can be saved.
    listed = {name: f"file:patches/{name}.tgz" for name in dependencies}
    content = {"name": "app", "dependencies": listed, "trustedDependencies": ["dep", "other"]}
    return {"package.json": json.dumps(content | {"scripts": {"test": "sh test.sh"} | scripts})}


FILES = {
    ".gitignore": "node_modules",
    "schema": "good",
    "test.sh": "grep good node_modules/dep/made",
    "patches/dep.tgz": tarball("dep"),
    "patches/other.tgz": tarball("other"),
}
PNPM = {"pnpm-workspace.yaml": "dangerouslyAllowAllBuilds: true\n"}


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "bun"])
def test_scripts_run_every_time_and_the_lockfile_binds(adopted, manager):
    adopted.project.write(FILES | package("dep") | (PNPM if manager == "pnpm" else {}))
    adopted.shell(f"{manager} install && rm -r node_modules")
    assert adopted.init({})["found"] == [manager]

    source_changed = adopted.run({"schema": "bad"})
    assert source_changed.states["test"] == "failed"
    assert ("saved install is used" in source_changed.text) == (manager in ("npm", "pnpm"))

    scripts = package("dep", postinstall="cp schema node_modules/dep/a", prepare="cp schema b")
    test = {"test.sh": "grep good node_modules/dep/a && grep good b"}
    assert adopted.run(scripts | test).states == PASSED
    assert adopted.run(test).states["test"] == "failed"

    assert adopted.run(package("dep", "other")).states == {"setup": "failed"}


def test_a_script_that_needs_the_order_of_npm_ci(adopted):
    adopted.project.write(FILES | package("dep", postinstall="cat node_modules/dep/made"))
    adopted.shell("npm install")
    adopted.init({})


def test_yarn_falls_back_on_ignoring_engines(adopted):
    lib = {"lib/package.json": '{"name": "lib", "version": "1.0.0", "engines": {"node": "1"}}'}
    adopted.project.write(FILES | package("dep") | lib)
    adopted.shell("yarn add --ignore-engines file:lib")
    assert "--frozen-lockfile --ignore-engines" in adopted.init({})["policy"]


def test_pnpm_copies_a_folder_with_its_source(adopted):
    adopted.project.write(FILES | package("dep") | PNPM)
    adopted.shell("pnpm install")
    adopted.init({}, "--no-trial")
    adopted.project.write({"lib/package.json": '{"name": "lib"}', "lib/index.js": ""})
    adopted.shell("pnpm add file:lib")
    assert adopted.run({"test.sh": "ls node_modules/lib/index.js"}).states == PASSED


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "bun"])
def test_each_workspace_is_prepared_and_tested(adopted, manager):
    scripts = {"postinstall": "cp value made", "test": "grep good made"}
    member = {"name": "a", "version": "1.0.0", "scripts": scripts}
    root = {
        "private": True,
        "workspaces": ["parts/*"],
        "dependencies": {"dep": "file:patches/dep.tgz"},
    }
    files = FILES | {
        ".gitignore": "node_modules\nmade",
        "package.json": json.dumps(root),
        "parts/a/package.json": json.dumps(member),
        "parts/a/value": "good",
    }
    if manager == "pnpm":
        files |= {name: f"{text}packages: [parts/*]" for name, text in PNPM.items()}
    adopted.project.write(files)
    adopted.shell(f"{manager} install")
    assert adopted.init({})["found"] == [manager]
    assert adopted.run({"parts/a/value": "bad"}).states["test"] == "failed"
    member["dependencies"] = {"other": "file:../../patches/other.tgz"}
    out_of_step = adopted.run({"parts/a/package.json": json.dumps(member)})
    assert out_of_step.states == {"setup": "failed"}
