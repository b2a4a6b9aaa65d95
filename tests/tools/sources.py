"""Ways to put a program in a folder without root. Each leaves nothing outside .tools/."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Paths are written into what is installed, so this must be the real one.
TOOLS = (Path(__file__).parents[2] / ".tools").resolve()
PATH = os.pathsep.join([str(TOOLS / "bin"), os.environ["PATH"]])
_CACHE = TOOLS / "downloads"
_apt_lists = threading.Lock()
_conda_cache = threading.Lock()


def run(*argv, **env):
    env = os.environ | {"PATH": PATH} | env
    done = subprocess.run(argv, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"`{' '.join(map(str, argv))}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def downloads():
    _CACHE.mkdir(parents=True, exist_ok=True)
    try:
        yield _CACHE
    finally:
        shutil.rmtree(_CACHE)


def conda(folder, *packages):
    import rattler

    async def install():
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=_CACHE / "conda-lists"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder, cache_dir=_CACHE / "conda", show_progress=False)

    with _conda_cache:
        asyncio.run(install())


def npm(folder, *packages):
    quiet = "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"
    where = "--prefix", folder, "--cache", _CACHE / "npm"
    run("npm", "install", "--save-exact", *where, *quiet, *packages)


def apt(program, *args):
    """Runs apt-get or apt-cache on lists of its own, which needs no root."""
    lists = _CACHE / "apt-lists"
    options = [f"Dir::State::Lists={lists}", f"Dir::Cache={_CACHE}", "Debug::NoLocking=1"]
    # The system's hooks would clean its cache and refresh its catalogues.
    hooks = "Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"
    private = ["-c", _CACHE / "apt.conf", *(f"-o{option}" for option in options)]
    with _apt_lists:
        if not lists.exists():
            (lists / "partial").mkdir(parents=True)
            (_CACHE / "apt.conf").write_text("".join(f"#clear APT::Update::{h};\n" for h in hooks))
            run("apt-get", *private, "update")
    return run(program, *private, *args)


def debian(folder, *packages, verb=("install", "--reinstall")):
    """Unpacks the packages, and those that they need and the machine lacks."""
    if not shutil.which("apt-get"):
        names = " ".join(packages)
        sys.exit(f"The tests need {names} on PATH. With Homebrew: `brew install {names}`.")
    archives = Path(tempfile.mkdtemp(dir=_CACHE))
    only = "--download-only", "--no-install-recommends", f"-oDir::Cache::Archives={archives}"
    apt("apt-get", "--yes", *only, *verb, *packages)
    # A second C library would not fit the system's loader.
    files = [file for file in archives.glob("*.deb") if not file.name.startswith("libc6_")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda file: run("dpkg-deb", "-x", file, folder), files))


def browser(folder, *packages):
    """Debian's Chromium. Ubuntu has only a snap and macOS has none, so they get Playwright's."""
    has_apt = shutil.which("apt-get")
    if has_apt and apt("apt-cache", "search", "--names-only", "^chromium$"):
        debian(folder, *packages)
        program = folder / "usr/lib/chromium/chromium"
    else:
        install = "-m", "playwright", "install", "--only-shell", "chromium"
        node = shutil.which("node", path=PATH)
        run(sys.executable, *install, PLAYWRIGHT_BROWSERS_PATH=folder, PLAYWRIGHT_NODEJS_PATH=node)
        [program] = folder.glob("*/*/*headless?shell")
        if has_apt:
            debian(folder, _BROWSER_NEEDS, verb=["satisfy"])
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin/chromium").symlink_to(program)
    (folder / "fonts.conf").write_text(
        '<fontconfig><dir prefix="relative">usr/share/fonts</dir><dir>/usr/share/fonts</dir>'
        '<cachedir prefix="xdg">fontconfig</cachedir></fontconfig>\n'
    )


_BROWSER_NEEDS = (
    "fonts-dejavu-core, libasound2t64 | libasound2, libatk-bridge2.0-0, libdbus-1-3, libgbm1,"
    " libnss3, libxcomposite1, libxdamage1, libxfixes3, libxkbcommon0, libxrandr2"
)
