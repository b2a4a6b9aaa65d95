"""Completion, by pressing Tab in the real shells."""

import os
import re
import subprocess
import sys

import pytest

from sluice.cli import main
from tests.frontends.board.rig import Terminal
from tests.policies import policy

SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(sluice completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -Du; eval "$(sluice completion zsh)"'),
    "fish": (["-N", "-i"], "sluice completion fish | source"),
}
# Stands in for the command once the line is entered, to show the words that it would get.
# A Tab calls it without any.
SPIES = {
    **dict.fromkeys(
        ("bash", "zsh"),
        'sluice() { if [ $# = 0 ]; then command sluice; else printf "<%s>" "$@"; echo; fi; }',
    ),
    "fish": "function sluice; set -q argv[1] || command sluice; printf '<%s>' $argv; echo; end",
}
COMPLETED = {
    "sluice subm": "<submit>",
    "sluice submit --no-w": "<submit><--no-wait>",
    "sluice submit --first --to ma": "<submit><--first><--to><main>",
    "sluice submit --to=ma": "<submit><--to=main>",
    "sluice submit --to main fix/": "<submit><--to><main><fix/login>",
    "sluice status odd": "<status><odd$(id);'x>",
    "sluice withdraw ": "<withdraw><1>",
    "sluice setup cl": "<setup><claude>",
    "sluice demo --dir some": "<demo><--dir><somewhere",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_branches_targets_and_numbers(project, shell):
    project.policy(policy(unit="true")).sluice("pause")
    project.branch("fix/login").sluice("submit", "--no-wait")
    project.git("branch", "odd$(id);'x")
    (project.path / "somewhere").mkdir()
    options, install = SHELLS[shell]

    with Terminal(project, *options, program=shell, size=(200, 80)) as terminal:
        terminal.type(f"{install}; {SPIES[shell]}; sluice ready\r")
        terminal.shows("^<ready>")
        for typed, words in COMPLETED.items():
            terminal.type(f"{typed}\t\r")
            terminal.shows(f"^{re.escape(words)}")


def offered(line, folder):
    """What fish would be told for a Tab at the end of the line."""
    env = {
        "_ARGCOMPLETE": "1",
        "_ARGCOMPLETE_SHELL": "fish",
        "_ARGCOMPLETE_STDOUT_FILENAME": str(folder / "offered"),
        "COMP_LINE": line,
        "COMP_POINT": str(len(line)),
    }
    subprocess.run([sys.executable, "-m", "sluice"], cwd=folder, env=os.environ | env, check=True)
    return (folder / "offered").read_text().split()


@pytest.mark.parametrize("command", main.SUMMARIES)
def test_every_command_offers_its_options_outside_a_repository(command, tmp_path):
    assert "--help" in offered(f"sluice {command} -", tmp_path)
    assert offered(f"sluice {command} 'no such", tmp_path) == []
