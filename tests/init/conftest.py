import json
import os
import zipfile
from importlib import metadata

import pytest

from tests.executors.local.rig import Rig
from tests.project import POLICY, TOOLS

PACKED = "pytest pluggy iniconfig packaging pygments django asgiref sqlparse ruff"


class Adopted:
    """A project under the policy that `init` wrote for it."""

    def __init__(self, project, rig):
        self.project, self._rig = project, rig

    def init(self, files, *options):
        """Run `init`, then the commands that it says to run."""
        self.project.commit(files)
        answer = self.project.json("init", *options)
        for step in answer["next"]:
            self.shell(step)
        if "--no-trial" not in options:
            assert answer["trial"]["state"] == "passed", json.dumps(answer, indent=2)
        return answer

    def shell(self, command):
        done = self.project._run(["sh", "-c", command])
        assert done.returncode == 0, done.stdout + done.stderr

    def run(self, files):
        """One run of a change to main. It takes the queue several to blame one."""
        tip = self.project.tip()
        self.project.git("switch", "-q", "--detach")
        commit = self.project.commit(files)
        self.project.git("switch", "-q", "main")
        return self._rig.run((self.project.path / POLICY).read_text(), commit=commit, tip=tip)


@pytest.fixture
def adopted(project, tmp_path):
    with Rig(project, tmp_path / "runs") as rig:
        yield Adopted(project, rig)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """Packed from this environment."""
    folder = tmp_path_factory.mktemp("wheels")
    for name in PACKED.split():
        found = metadata.distribution(name)
        with zipfile.ZipFile(folder / f"{name}-{found.version}-py3-none-any.whl", "w") as wheel:
            for file in found.files:
                if file.name == "RECORD":
                    wheel.writestr(str(file), "")
                elif file.suffix != ".pyc" and ".." not in file.parts:
                    wheel.write(file.locate(), file)
                elif str(file).endswith("bin/ruff"):
                    wheel.write(file.locate(), f"ruff-{found.version}.data/scripts/ruff")
    for name, version in (("dep", 1), ("dep", 2), ("other", 1), ("editables", 1)):
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            info = f"{name}-{version}.dist-info"
            wheel.writestr(f"{name}.py", f"VERSION = {version}")
            head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{info}/METADATA", head)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    return folder


@pytest.fixture
def offline(wheels, monkeypatch):
    """pip and uv find their packages only among the wheels."""
    for tool in ("PIP", "UV"):
        monkeypatch.setenv(f"{tool}_FIND_LINKS", str(wheels))
    for name in ("PIP_NO_INDEX", "UV_OFFLINE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PIP_NO_COMPILE", "0")  # pip reads 0 here as "do not compile"


@pytest.fixture(autouse=True)
def package_managers(home, monkeypatch):
    folders = [str(TOOLS / name / "node_modules/.bin") for name in ("pnpm", "yarn", "bun")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
