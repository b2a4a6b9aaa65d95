"""Completion, by pressing Tab in the real shells."""

import re

import pytest

from sluice.cli import candidates, main
from tests.frontends.board.rig import Terminal
from tests.policies import policy

SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(sluice completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -Du; eval "$(sluice completion zsh)"'),
    "fish": (["-N", "-i"], "sluice completion fish | source"),
}
# Stands in for the command once the line is entered, to show the words that it would get.
SPIES = {
    **dict.fromkeys(("bash", "zsh"), 'sluice() { printf "<%s>" "$@"; echo; }'),
    "fish": "function sluice; printf '<%s>' $argv; echo; end",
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


@pytest.mark.parametrize("command", main.SUMMARIES)
def test_every_command_offers_its_options_outside_a_repository(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    offered = candidates.for_line(f"sluice {command} -")

    assert "--help" in offered
    assert "--line" not in offered
    assert candidates.for_line(f"sluice {command} 'no such") == {}
