"""The real clients, set up by `sluice setup`, with the real queue. Only the model is scripted."""

import re
import shlex

import pytest

from sluice.git import repository
from sluice.store import opening
from tests.frontends.agents.rig import play
from tests.project import SLUICE, Barrier

POLICY = """
[tasks.unit]
run = '''{gate}; if grep -q broken feature.txt; then echo "feature.txt is broken"; exit 1; fi'''
"""
SUBMIT = f"{shlex.quote(SLUICE)} submit"


def commit(text):
    return [
        {"run": f"echo {text} > feature.txt"},
        {"run": f"git add feature.txt && git commit -q -m {text}"},
    ]


def set_up(client):
    return {"shell": f"sluice setup {client}" + " --allow-commits" * (client == "codex")}


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_a_broken_change_is_bounced_mended_and_landed_in_one_turn(project, client):
    work = project.policy(POLICY.format(gate="true")).branch("feature")
    model = [
        *commit("broken"),
        {"run": f"{SUBMIT} --no-wait"},
        {"until": "sluice status 1 | grep -q 'feature · failed'"},
        {"say": "All done."},
        *commit("mended"),
        {"run": SUBMIT},
        {"until": "sluice status 2 | grep -q 'feature · landed'"},
        {"say": "Landed."},
    ]
    heard = play(client, work, model, [set_up(client), {"ask": "Add the feature"}]).heard

    assert "lands work through sluice" in heard[0]
    [bounce] = [text for text in heard if "[sluice] #1" in text]
    assert "#1 feature · failed unit" in bounce
    assert "feature.txt is broken" in bounce
    assert len(heard) == 8
    assert not any("┌─ sluice" in text for text in heard), "the box must cost no tokens"
    assert project.git("show", "main:feature.txt") == "mended"

    [session] = sessions_of(project)
    [turn] = work.json("turns", "--session", session)["turns"]
    assert (turn["complete"], turn["bounces"]) == (True, 1)
    assert turn["started"] < work.json("status", 1)["submitted"]
    box = work.json("box", "--session", session)
    assert box["turn_elapsed_secs"] == turn["elapsed_secs"]
    assert [(each["number"], each["state"]) for each in box["submissions"]] == [(2, "landed")]


OPENING = {
    "claude": [{"expect": r"\u276f"}],
    "codex": [
        {"expect": "Hooks need"},
        {"key": "Down"},
        {"expect": "› 2"},
        {"key": "Enter"},
        {"expect": "shortcuts"},
    ],
}


@pytest.mark.parametrize(
    ("client", "changes_folder"), [("claude", False), ("claude", True), ("codex", False)]
)
def test_a_failure_after_the_turn_wakes_the_agent(project, tmp_path, client, changes_folder):
    gate = Barrier(tmp_path)
    work = project.policy(POLICY.format(gate=gate.shell)).branch("f", {"feature.txt": "broken"})
    submit = f"mkdir sub && cd sub && {SUBMIT}" if changes_folder else SUBMIT
    model = [{"run": f"{submit} --no-wait"}, {"say": "Submitted."}, {"say": "I will mend it."}]
    operator = [
        {"shell": f"sluice setup {client}"},
        {"open": True},
        *OPENING[client],
        {"type": "Submit the feature"},
        {"expect": r"│ queue    #1 (testing|queued)"},
        {"shell": f"touch '{tmp_path}/barrier.open'"},
        {"expect": r"(?s)I will mend it.*│ queue    #1 failed unit.*┘"},
    ]
    heard, screen = play(client, work, model, operator)

    assert len(heard) == 3
    assert "feature.txt is broken" in heard[2]
    edges = re.findall(r"^( *)[┌│└](.*)[┐│┘]$", screen[screen.index("I will mend") :], re.MULTILINE)
    assert len(edges) >= 5
    assert len({(len(indent), len(text)) for indent, text in edges[:5]}) == 1, screen
    [turn] = work.json("turns", "--session", *sessions_of(project))["turns"]
    assert (turn["complete"], turn["wakes"]) == (True, 1)


def sessions_of(project):
    with opening.for_reading(repository.find(project.path)) as db:
        return [session for (session,) in db.rows("SELECT DISTINCT session FROM submissions")]
