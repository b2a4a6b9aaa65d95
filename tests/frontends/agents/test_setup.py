"""`sluice setup` adds its own settings, and touches nobody else's."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.frontends.agents import health
from sluice.frontends.agents.client_settings import JsonSettings, SettingsFile
from sluice.git import repository
from tests.frontends.agents.agent import CLIENTS, Agent
from tests.project import SLUICE, Project

FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
THEIRS = """\
// Café settings
{
    "url": "http://example.com/*not a comment*/", // why
    "hooks": {
        /* mine */
        "SessionStart": [{"hooks": [{"type": "command", "command": "echo sluice hook claude"}]}]
    },
    "last": [1, 2] // no comma
}
"""
CONFIG = '# Mine\nmodel = "x"  # the best\n'


def save(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def read(path):
    return JsonSettings(SettingsFile(str(path))).get()


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    "text", [THEIRS, "\ufeff" + THEIRS.replace("\n", "\r\n")], ids=["lf", "bom"]
)
def test_setup_is_idempotent_and_remove_restores_every_byte(project, home, client, text):
    path = save(home / FILES[client], text)
    before = read(path)
    assert str(path) in project.json("setup", client)["changed"]
    after = read(path)
    theirs, ours = after["hooks"]["SessionStart"]
    assert theirs == before["hooks"]["SessionStart"][0]
    assert ours["hooks"][0]["command"] == f"{SLUICE} hook {client}"
    assert all(note in path.read_text() for note in ("// why", "/* mine */", "// no comma"))
    assert (b"\r" in path.read_bytes()) == (not re.search(b"[^\r]\n", path.read_bytes()))
    assert project.json("setup", client)["changed"] == []
    project.sluice("setup", client, "--remove")
    assert path.read_bytes() == text.encode()
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "config",
    [
        "",
        CONFIG,
        CONFIG.rstrip(),
        CONFIG + "\n\n",
        "# Nothing yet\n",
        CONFIG.replace("\n", "\r\n"),
        CONFIG + '\n[sandbox_workspace_write]\nwritable_roots = ["/data"] # big\n\n[tui]\na = 1\n',
        CONFIG + "sandbox_workspace_write.network_access = true\n\n[tui]\na = 1\n",
        CONFIG + "sandbox_workspace_write = {network_access = true}\n",
        CONFIG + "\n[sandbox_workspace_write]\n# network_access = true\n",
    ],
)
def test_codex_is_let_into_the_state_folder_and_no_other(project, home, config):
    path = save(home / ".codex/config.toml", config)
    assert "trust the hooks" in project.branch("b").sluice("setup", "codex").stdout
    roots = tomllib.loads(path.read_text())["sandbox_workspace_write"]["writable_roots"]
    state = repository.find(project.path).state_dir
    assert [root for root in roots if root != "/data"] == [state]
    assert Path(state).is_dir()
    assert not (home / ".codex/rules").exists()
    project.sluice("setup", "codex", "--allow-commits")
    project.sluice("setup", "codex", "--remove")
    assert path.read_bytes() == config.encode()
    assert not list((home / ".codex/rules").iterdir())


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("hooks.json", b'{\n"a": }', "line 2"),
        ("hooks.json", b"[]", "JSON object"),
        ("hooks.json", b'{"hooks": []}', "`hooks` that is not an object"),
        ("hooks.json", b'{"hooks": {"Stop": {}}}', "`hooks.Stop` that is not a list"),
        ("hooks.json", "{}".encode("utf-16"), "UTF-8"),
        ("config.toml", b"model = ", "not valid TOML"),
        ("config.toml", b"sandbox_workspace_write = 1", "not a list"),
    ],
)
def test_settings_that_make_no_sense_are_refused_untouched(project, home, name, content, said):
    (path := save(home / ".codex" / name, "")).write_bytes(content)
    error = project.json("setup", "codex", code=2)["error"]
    assert said in error["message"]
    assert str(path) in error["message"]
    assert [file.read_bytes() for file in path.parent.iterdir()] == [content]


def test_a_linked_file_stays_linked_and_the_users_status_line_stays(home, tmp_path):
    line = {"type": "command", "command": "my-line"}
    real = save(tmp_path / "dotfiles/claude.json", json.dumps({"statusLine": line}))
    real.chmod(0o640)
    (home / ".claude").mkdir()
    (home / FILES["claude"]).symlink_to(real)
    assert "status line is kept" in Project(home).sluice("setup", "claude").stdout
    assert (home / FILES["claude"]).is_symlink()
    assert (read(real)["statusLine"], real.stat().st_mode & 0o777) == (line, 0o640)
    assert "Stop" in read(real)["hooks"]


def test_a_program_that_has_gone_is_found_and_setup_mends_it(project, home, tmp_path):
    (old := tmp_path / "it's old/sluice").parent.mkdir()
    old.symlink_to(SLUICE)
    subprocess.run([old, "setup", "claude"], cwd=project.path, check=True)
    agent, path = Agent(project), home / FILES["claude"]
    command = read(path)["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    subprocess.run(command, shell=True, input=agent.payload("UserPromptSubmit").encode())
    assert (len(agent.turns(0)), health.problems(agent.repo)) == (1, [])

    old.unlink()
    [problem] = health.problems(agent.repo)
    assert (problem.kind, problem.next) == ("hook-program-missing", ("sluice setup claude",))
    project.sluice("setup", "claude")
    assert health.problems(agent.repo) == []
    assert "s old" not in path.read_text()
    assert {len(groups) for groups in read(path)["hooks"].values()} == {1}


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a/*"\\,]}é'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a/", max_size=2), inner),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n\t", " // a, }\n", "/* ] */"])


@given(st.lists(VALUES, max_size=3), st.data())
def test_edits_survive_comments_anywhere(items, data):
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|[-\w]+|\S', json.dumps({"x": {"y": items}, "z": 1}))
    file = SettingsFile("no such file")
    file.text = text = "".join(token + data.draw(GAPS) for token in tokens)
    settings = JsonSettings(file)
    settings.include(("x", "y"), "ours")
    settings.include(("x", "new", "list"), "ours")
    assert settings.get() == {"x": {"y": [*items, "ours"], "new": {"list": ["ours"]}}, "z": 1}
    for path in (("x", "y"), ("x", "new", "list")):
        settings.discard(path, lambda item: item == "ours")
    assert (settings.get("x", "y") or [], settings.get("x", "new")) == (items, None)
    assert file.text.count("// a") == text.count("// a")
    if items:
        settings.remove("x", "y", 0)
        assert (settings.get("x", "y") or []) == items[1:]


def test_doctor_asks_for_setup_again_when_a_hook_is_missing(project, home):
    project.policy('[tasks.unit]\nrun = "true"').sluice("setup", "claude")
    settings = json.loads((path := home / ".claude/settings.json").read_text())
    del settings["hooks"]["CwdChanged"]
    path.write_text(json.dumps(settings))

    [problem] = project.json("doctor", code=2)["problems"]
    assert (problem["kind"], problem["next"]) == ("hooks-outdated", ["sluice setup claude"])
    project.sluice("setup", "claude")
    project.sluice("doctor")
