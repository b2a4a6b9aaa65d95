"""Plays a random history through the queue, and holds each verdict against a fresh clone's.

The project gets the policy that `init` writes. Its dependencies are local wheels and tarballs.
"""

import io
import json
import os
import random
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass, field, replace

from sluice.config import policy
from tests.project import POLICY, Project

NAMES, VERSIONS = ("alpha", "beta"), (1, 2)


@dataclass(frozen=True)
class State:
    declared: dict = field(default_factory=lambda: {"alpha": 1})
    expected: dict = field(default_factory=lambda: {"alpha": 1})
    """The value that the test wants from each package, which is its version unless patched."""
    patch: int | None = None
    """What the project's own install script sets alpha's value to."""
    list_file: str = "requirements/base.txt"
    after_test: str = "true"


def change(state, chance, kind):
    """A name for the change, the new state, and whether the lockfile is brought into step."""
    name, version = chance.choice(NAMES), chance.choice(VERSIONS)
    declared = {**state.declared, name: version}
    others = {n: v for n, v in state.declared.items() if n != name}
    patch = chance.choice([None, 7, 8])
    changes = {
        "upgrade": replace(state, declared=declared, expected=kind.values(declared, state.patch)),
        "upgrade untested": replace(state, declared=declared),
        "upgrade unlocked": replace(state, declared=declared),
        "drop": replace(state, declared=others, expected=kind.values(others, state.patch)),
        "drop what is used": replace(state, declared=others),
        "use undeclared": replace(state, expected={**state.expected, name: version}),
        "overwrite packages": replace(state, after_test=kind.overwrite),
        "overwrite and fail": replace(state, after_test=f"{kind.overwrite}; false"),
        "edit a tracked file": replace(state, after_test="echo more >>README"),
        "only add a file": state,
        **kind.own_changes(state, patch),
    }
    title = chance.choice(list(changes))
    return title, changes[title], title != "upgrade unlocked"


class Python:
    overwrite = "for f in $(find .venv -name alpha.py -o -name beta.py); do echo VALUE=0 >$f; done"
    TEST = """import importlib, subprocess, unittest
class Packages(unittest.TestCase):
    def test_values(self):
        for name, value in {expected!r}.items():
            self.assertEqual(importlib.import_module(name).VALUE, value)
        subprocess.run({after_test!r}, shell=True, check=True)
"""

    def __init__(self, packages):
        self.packages = packages
        for name, version in ((name, version) for name in NAMES for version in VERSIONS):
            info = f"{name}-{version}.dist-info"
            with zipfile.ZipFile(packages / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
                wheel.writestr(f"{name}.py", f"VALUE = {version}\n")
                metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
                wheel.writestr(f"{info}/METADATA", metadata)
                wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
                wheel.writestr(f"{info}/RECORD", "")

    def values(self, declared, patch):
        return declared

    def own_changes(self, state, patch):
        return {}

    def files(self, state):
        return {".gitignore": ".venv\n__pycache__\n", "test_it.py": self.TEST.format(**vars(state))}

    def pins(self, state):
        return [f"{name}=={version}" for name, version in state.declared.items()]


class Pip(Python):
    lock = "true"

    def own_changes(self, state, patch):
        return {"move the list": replace(state, list_file="deps/odd.list")}

    def files(self, state):
        main = f"--no-index\n--find-links {self.packages}\n-r {state.list_file}\n"
        lists = {"requirements.txt": main, state.list_file: "\n".join(self.pins(state))}
        return super().files(state) | lists


class Uv(Python):
    lock = "uv lock -q"

    def files(self, state):
        project = f'[project]\nname = "app"\nversion = "1"\ndependencies = {self.pins(state)}\n'
        settings = f'[tool.uv]\nno-index = true\nfind-links = ["{self.packages}"]\n'
        return super().files(state) | {"pyproject.toml": project + settings}


class Npm:
    lock = "npm install -s --package-lock-only --ignore-scripts --no-audit"
    overwrite = "for f in $(find node_modules -name index.js); do echo module.exports=0 >$f; done"
    TEST = """for (const [name, value] of Object.entries({expected}))
  require("assert").equal(require(name), value)
require("child_process").execSync({after_test})
"""
    # As patch-package does, it passes in silence when there is no patch.
    PATCH = "test ! -e fixes/alpha.js -o ! -d node_modules/alpha || cp fixes/alpha.js $0"

    def __init__(self, packages):
        self.packages = packages
        for name, version in ((name, version) for name in NAMES for version in VERSIONS):
            manifest = json.dumps({"name": name, "version": f"{version}.0.0"})
            files = {"package.json": manifest, "index.js": f"module.exports = {version}"}
            with tarfile.open(packages / f"{name}-{version}.tgz", "w:gz") as tar:
                for path, text in files.items():
                    (entry := tarfile.TarInfo(f"package/{path}")).size = len(text)
                    tar.addfile(entry, io.BytesIO(text.encode()))

    def values(self, declared, patch):
        return {name: patch if patch and name == "alpha" else v for name, v in declared.items()}

    def own_changes(self, state, patch):
        expected = self.values(state.declared, patch)
        return {
            "patch": replace(state, patch=patch, expected=expected),
            "patch untested": replace(state, patch=patch),
        }

    def files(self, state):
        scripts = {"test": "node test.js"}
        if state.patch:
            scripts["postinstall"] = self.PATCH.replace("$0", "node_modules/alpha/index.js")
        sources = {n: f"file:{self.packages}/{n}-{v}.tgz" for n, v in state.declared.items()}
        return {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps(
                {"name": "app", "scripts": scripts, "dependencies": sources}
            ),
            "fixes/alpha.js": f"module.exports = {state.patch or 0}",
            "test.js": self.TEST.format(**{k: json.dumps(v) for k, v in vars(state).items()}),
        }


KINDS = {"uv": Uv, "pip": Pip, "npm": Npm}


def shell(project, command):
    # Through uv's hard links, a fresh clone that overwrites its packages would spoil the cache.
    options = {"cwd": project.path, "env": os.environ | {"UV_LINK_MODE": "copy"}, "text": True}
    return subprocess.run(command, shell=True, capture_output=True, **options)


def commit(project, kind, state, locks=True):
    project.write(kind.files(state))
    if locks:
        done = shell(project, kind.lock)
        assert done.returncode == 0, done.stderr
    project.commit({})


def passes_in_a_fresh_clone(branch, folder):
    branch.git("clone", "-q", ".", str(folder))
    clone = Project(folder)
    rules = policy.parse((folder / POLICY).read_bytes())
    commands = (rules.install, rules.setup, *(task.run for task in rules.tasks.values()))
    passed = all(shell(clone, command).returncode == 0 for command in commands if command)
    return passed and not clone.git("status", "--porcelain", "--untracked-files=no")


def play(folder, name, seed, steps, write_policy=lambda p: p.sluice("init", "--no-trial")):
    """Yields each change's name, whether it landed, and whether a fresh clone passes."""
    (packages := folder / "packages").mkdir()
    kind, chance, state = KINDS[name](packages), random.Random(seed), State()
    project = Project.create(folder / "repo")
    commit(project, kind, state)
    write_policy(project)
    project.commit({})
    for step in range(steps):
        title, changed, locks = change(state, chance, kind)
        commit(branch := project.branch(f"step{step}"), kind, changed, locks)
        expected = passes_in_a_fresh_clone(branch, folder / f"clone{step}")
        outcome = branch.json("submit", code=None)
        assert outcome["state"] == "landed" or outcome["failure"]["cause"] == "submission", outcome
        yield title, outcome["state"] == "landed", expected
        if outcome["state"] == "landed":
            state = changed
