"""The package works away from its checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import ROOT, Project

CACHE = os.environ.get("UV_CACHE_DIR") or str(ROOT / ".tools/uv-cache")
INDEX_SETTINGS = {"XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"}


def uv(*args):
    env = {**os.environ, **INDEX_SETTINGS, "UV_CACHE_DIR": CACHE}
    subprocess.run([sys.executable, "-m", "uv", "-q", "--system-certs", *args], env=env, check=True)


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_installed_sluice_runs_its_demo(tmp_path, how):
    source = Project.create(tmp_path / "source")
    shutil.copytree(ROOT / "src", source.path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    source.commit({n: (ROOT / n).read_bytes() for n in ("pyproject.toml", "README.md", "LICENSE")})
    package = f"sluice-queue @ git+file://{source.path}"
    if how == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path / "dist", source.path)
        [package] = (tmp_path / "dist").glob("sluice_queue-*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv/bin/python", package)
    [installed] = (tmp_path / "venv").glob("lib/*/site-packages/sluice")
    files = {
        path.relative_to(source.path / "src/sluice") for path in source.path.glob("src/*/**/*")
    }
    assert [name for name in files if name.suffix and not (installed / name).exists()] == []
    shutil.rmtree(source.path)

    demo = [tmp_path / "venv/bin/sluice", "demo", "--pace", "0"]
    said = subprocess.check_output(demo, cwd=tmp_path, text=True)

    assert "round-prices · failed unit" in said
    assert "short-greeting · conflict with #4 in greeting.txt" in said
    assert "write-docs · landed on main" in said
