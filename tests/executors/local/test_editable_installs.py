"""An install outside the repository that points into a worktree gives checks their own commit."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.test_install import uv
from tests.executors.local.rig import Rig, command
from tests.project import Barrier, Project

pytestmark = pytest.mark.usefixtures("odd_place")

SETUPTOOLS = "setuptools==80.9.0", "setuptools.build_meta"
HATCH = "hatchling==1.27.0", "hatchling.build"
LISTED = '[tool.setuptools]\npackages = ["shop", "space.part"]\npy-modules = ["gone"]\n'
LISTED += 'package-dir = {shop = "src/shop", "space.part" = "src/space/part", gone = "src/gone"}\n'
EXACT = "[tool.hatch.build]\ndev-mode-exact = true\n"
EXACT += 'only-include = ["src/shop"]\nsources = ["src"]\n'
FILES = {
    ".gitignore": "*.egg-info\n__pycache__\nbuild\n",
    "src/shop/__init__.py": "PRICE = 5\n",
    "src/shop/old.py": "",
    "src/space/part/a.py": "PRICE = 5\n",
    "src/space/part/old.py": "",
    "src/gone.py": "",
}
CHANGE = {
    "src/shop/__init__.py": "PRICE = 6\n",
    "src/shop/new.py": "",
    "src/shop/old.py": None,
    "src/space/part/a.py": "PRICE = 6\n",
    "src/space/part/old.py": None,
    "src/gone.py": None,
    "look.py": """import sys
for name in sys.argv[1:]:
    try:
        __import__(name)
        print("%s=%s" % (name, getattr(sys.modules[name], "PRICE", "there")))
    except ImportError:
        print("%s=missing" % name)
""",
}
PLAIN = ["shop=6", "shop.new=there", "shop.old=missing", "gone=missing"]
ALL = [*PLAIN, "space.part.a=6", "space.part.old=missing"]


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path / "my répo")
    project.commit(FILES)
    return project


def make_environment(prefix):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    return next(prefix.glob("lib/*/site-packages"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The packages' folder of an active environment."""
    monkeypatch.setenv("PATH", str(tmp_path / "env/bin"), prepend=os.pathsep)
    return make_environment(tmp_path / "env")


def point(site, folder):
    (site / "shop.pth").write_text(f"{folder}/src\n")


def look(rig, expected, python="python"):
    names = " ".join(line.partition("=")[0] for line in expected)
    commit = rig.project.branch("change", CHANGE).tip("HEAD")
    run = rig.run(command(f"{python} look.py {names}"), commit=commit)
    assert [word for word in run.text.split() if word.startswith(("shop", "gone", "space"))] == (
        expected
    ), run.text


@pytest.mark.parametrize(
    ("backend", "settings", "options", "expected"),
    [
        (SETUPTOOLS, "", [], ALL),
        (SETUPTOOLS, LISTED, [], ALL),
        (SETUPTOOLS, "", ["-C", "editable_mode=strict"], ALL),
        (HATCH, EXACT, ["editables==0.5"], PLAIN),
    ],
    ids=["path", "finder", "strict", "editables"],
)
def test_an_editable_install_gives_the_commits_modules(
    rig, project, site, backend, settings, options, expected
):
    system = f'[build-system]\nrequires = ["{backend[0]}"]\nbuild-backend = "{backend[1]}"\n'
    about = '[project]\nname = "shop"\nversion = "1"\n'
    project.commit({"pyproject.toml": system + about + settings})
    uv("pip", "install", "--python", site.parents[2], *options, "-e", project.path)
    look(rig, expected)


def test_a_develop_install_keeps_its_metadata(rig, project, site):
    project.write({"src/shop.egg-info/PKG-INFO": "Metadata-Version: 1.0\nName: shop\nVersion: 7\n"})
    (site / "shop.egg-link").write_text(f"{project.path}/src\n../")
    (site / "easy-install.pth").write_text(os.path.relpath(project.path / "src", site) + "\n")
    version = "from importlib.metadata import version; assert version('shop') == '7'"
    look(rig, ALL, f'python -c "{version}" && python')


@pytest.mark.parametrize(
    "program", ["python3", "launch", 'PATH="$(dirname "$(command -v python)")" python']
)
def test_a_command_may_set_its_own_python_path(rig, project, site, tmp_path, program):
    point(site, project.branch("agent").path)
    script = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0])"
    (tmp_path / "env/bin/launch").write_text(f"#!{tmp_path}/env/bin/python\n{script}\n")
    (tmp_path / "env/bin/launch").chmod(0o755)
    look(rig, ALL, f"PYTHONPATH=. {program}")


@pytest.mark.parametrize(
    ("prefix", "python"),
    [
        (".virtualenvs/shop", "cd ~/.virtualenvs/shop && . bin/activate && cd - && python"),
        ("anywhere", "~/anywhere/bin/python"),
    ],
)
def test_the_environment_need_not_be_active(rig, project, home, prefix, python):
    point(make_environment(home / prefix), project.path)
    look(rig, ALL, python)


def test_the_users_own_packages_are_covered(rig, project):
    python = os.path.realpath(sys.executable)
    site = subprocess.check_output([python, "-m", "site", "--user-site"], text=True).strip()
    os.makedirs(site)
    point(Path(site), project.path)
    look(rig, ALL, f"'{python}'")


def test_an_install_by_another_run_does_not_change_this_ones_files(project, site, tmp_path):
    point(site, project.path)
    barrier, install = Barrier(tmp_path), f"echo \"$PWD/src\" >'{site}/shop.pth'"
    check = f"{barrier.shell}; python -c 'import shop; assert shop.PRICE == 5'"
    with Rig(project, tmp_path / "runs") as rig:
        first = rig.start(command(check, setup=install))
        barrier.wait()
        rig.run(command("true", setup=install), commit=project.commit(CHANGE))
        barrier.open()
        rig.finish(first)
        assert first.states["test"] == "passed", first.text
        assert rig.run(command(check), commit=project.tip("HEAD~")).states["test"] == "passed"


def test_the_environments_own_sitecustomize_still_runs(rig, project, site):
    point(site, project.path)
    (site / "sitecustomize.py").write_text("PRICE = 'own'\n")
    check = "import sys; assert sys.modules['sitecustomize'].PRICE == 'own'"
    look(rig, PLAIN, f'python -c "{check}" && python')


def test_tools_that_read_the_search_path_find_the_checkout(rig, project, site):
    point(site, project.path)
    project.write({"src/shop.egg-info/PKG-INFO": ""})
    text = rig.run(command("python -c 'import sys; print(*sys.path)'")).text
    assert re.search(r"/myrpo-\w+/src\b", text)
    assert str(project.path) not in text
    assert "sluice-env" not in text


def test_without_such_an_install_python_is_left_alone(rig, site, tmp_path):
    point(site, tmp_path / "elsewhere")
    check = f'test -z "$PYTHONPATH" && test "$(command -v python)" = {tmp_path}/env/bin/python'
    assert rig.run(command(check)).states["test"] == "passed"


def test_a_broken_branch_fails_and_a_sound_one_lands(project, site):
    point(site, project.path)
    project.policy(command("python -c 'import shop; assert shop.PRICE == 6'"))
    project.branch("sound", CHANGE).sluice("submit")
    project.branch("broken", {"src/shop/__init__.py": "PRICE = 0\n"}).sluice("submit", code=1)


def test_a_command_from_npm_link_is_the_commits(rig, project, tmp_path, monkeypatch):
    manifest = json.dumps({"name": "@my/shop", "version": "1.0.0", "bin": {"shop": "cli.js"}})
    script = "#!/usr/bin/env node\nconsole.log('price', {})\n"
    project.commit({"package.json": manifest, "cli.js": script.format(5)})
    commit = project.branch("change", {"cli.js": script.format(6)}).tip("HEAD")
    (tmp_path / "npm/lib").mkdir(parents=True)
    monkeypatch.setenv("npm_config_prefix", str(tmp_path / "npm"))
    subprocess.run(["npm", "link", "--offline", "--no-audit"], cwd=project.path, check=True)
    monkeypatch.setenv("PATH", str(tmp_path / "npm/bin"), prepend=os.pathsep)
    assert "price 6" in rig.run(command("shop"), commit=commit).text
