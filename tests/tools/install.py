"""Installs the real programs that the tests drive under .tools/, and changes nothing else."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.tools.sources import TOOLS, browser, conda, debian, downloads, npm

# folder: (source, packages, programs). The machine's own programs are used where it has them all.
# Otherwise they go in .tools/bin, which the tests put on PATH. A folder that lists no programs is
# always installed, and the tests that want it name it.
TABLE = {
    "node": (conda, "nodejs=24", "node npm npx"),
    "chromium": (browser, "chromium chromium-common fonts-dejavu-core", "chromium"),
    "clients": (
        npm,
        "@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0",
        "",
    ),
    # The system's git is often too old for reftable and for hooks that are set in config.
    "git": (conda, "git=2.56.0", ""),
    "moon2": (npm, "--ignore-scripts @moonrepo/cli@2.5.5", ""),
    "moon1": (npm, "--ignore-scripts @moonrepo/cli@1.41.7", ""),
    "turbo": (npm, "--ignore-scripts turbo@2.11.18", ""),
    "nx": (npm, "--ignore-scripts nx@24.2.1", ""),
    "pnpm": (npm, "pnpm@12.31.0", ""),
    "pnpm10": (npm, "--ignore-scripts pnpm@10.34.11", ""),
    "yarn": (npm, "--ignore-scripts yarn@1.22.22", ""),
    "yarn4": (npm, "--ignore-scripts @yarnpkg/cli-dist@4.19.0", ""),
    "bun": (npm, "bun@1.5.0", ""),
    "mise": (npm, "@jdxcode/mise@2026.9.15", ""),
    "git-lfs": (conda, "git-lfs=3", "git-lfs"),
    "openssh": (conda, "openssh=10", "ssh-keygen"),
    "tmux": (conda, "tmux=3", "tmux"),
    "zsh": (conda, "zsh=5", "zsh"),
    "fish": (conda, "fish=4", "fish"),
    "direnv": (conda, "direnv=2", "direnv"),
    "rust": (conda, "rust=1.96", "cargo rustc rustdoc"),
    "gcc": (conda, "gcc=16", "cc"),  # cargo links with it
    "maven": (conda, "maven=3", "mvn"),
    "postgresql": (conda, "postgresql=18", "initdb"),
    "pgbouncer": (debian, "pgbouncer", "pgbouncer"),
}
if sys.platform == "linux":
    TABLE["iproute2"] = (debian, "iproute2", "ip")  # to cut agent clients off from the network

AT_LEAST = {"node": (20, 19), "cargo": (1, 91)}
# What a folder's programs need to be told, where the folder holds such a thing.
VARIABLES = {
    "JAVA_HOME": ["lib/jvm"],
    "FONTCONFIG_FILE": ["fonts.conf"],
    "LD_LIBRARY_PATH": [
        "lib/*-linux-gnu",
        "usr/lib/*-linux-gnu",
        "usr/lib/*-linux-gnu/pulseaudio",
    ],
}


def machine_has(program):
    path = shutil.which(program)
    if not path or program not in AT_LEAST:
        return bool(path)
    said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", said)[:2])) >= AT_LEAST[program]


def stamp(name):
    source, packages, programs = TABLE[name]
    # Only npm's folders can be moved.
    return packages if source is npm else f"{TOOLS} {packages} {programs}"


def is_needed(name):
    with_stamp = TOOLS / name / "pinned"
    if with_stamp.exists():
        return with_stamp.read_text().strip() != stamp(name).strip()
    programs = TABLE[name][2].split()
    return not (programs and all(map(machine_has, programs)))


def install(name):
    source, packages, programs = TABLE[name]
    folder = TOOLS / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    source(folder, *packages.split())
    for program in programs.split():
        expose(folder, program)
    (folder / "pinned").write_text(f"{stamp(name)}\n")
    print(f"installed .tools/{name}", flush=True)


def expose(folder, program):
    places = os.pathsep.join(str(folder / place) for place in ("bin", "usr/bin", "usr/sbin"))
    target = shutil.which(program, path=places)
    assert target, f"{folder} has no {program}"
    settings = [
        f"export {variable}={shlex.quote(os.pathsep.join(found))}\n"
        for variable, patterns in VARIABLES.items()
        if (found := [str(path) for pattern in patterns for path in folder.glob(pattern)])
    ]
    (link := TOOLS / "bin" / program).unlink(missing_ok=True)
    if settings:
        link.write_text(f'#!/bin/sh\n{"".join(settings)}exec {shlex.quote(target)} "$@"\n')
        link.chmod(0o755)
    else:
        link.symlink_to(target)


def main():
    (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(TOOLS, os.O_RDONLY), fcntl.LOCK_EX)
    needed = list(filter(is_needed, TABLE))
    with downloads(), ThreadPoolExecutor(4) as pool:
        if "node" in needed:  # npm comes with it
            needed.remove("node")
            install("node")
        for job in [pool.submit(install, name) for name in needed]:
            job.result()


if __name__ == "__main__":
    main()
