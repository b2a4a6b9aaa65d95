"""mise and direnv trust the checkout where, and only where, they trust a worktree."""

import subprocess

import pytest

from tests.executors.local.rig import command
from tests.project import Project

pytestmark = pytest.mark.usefixtures("odd_place")

FILES = {
    "mise.toml": '[env]\nMODE = "top"\n',
    "sub/mise.toml": '[env]\nMODE = "sub"\n',
    ".envrc": "export MODE=top\n",
    "sub/.envrc": "export MODE=sub\n",
}
# Unlike `mise run` and `mise exec`, this never takes being asked for trust.
MISE = "MISE_OFFLINE=1 mise env -s bash | grep MODE"
DIRENV = "direnv exec . printenv MODE"


@pytest.fixture(autouse=True)
def configured(project, tool, monkeypatch):
    project.commit(FILES)
    tool("mise")
    monkeypatch.setenv("MISE_OFFLINE", "1")
    monkeypatch.delenv("CI", raising=False)


def sh(project, script):
    subprocess.run(["/bin/sh", "-ec", script], cwd=project.path, check=True)


def loaded(rig, tmp_path, show):
    """The folders whose own settings a check gets."""
    script = f"({show}; cd sub; {show}) >'{tmp_path}/seen'; true"
    assert rig.run(command(script)).states["test"] == "passed"
    return [name for name in ("top", "sub") if name in (tmp_path / "seen").read_text()]


def mise_setting(folder):
    return f'mise settings set trusted_config_paths "{folder}"'


def direnv_setting(key, path):
    settings = f'[global]\\nwarn_timeout = "9s"\\n[whitelist]\\n{key} = ["%s"]\\n'
    folder = "~/.config/direnv"
    return f"mkdir -p {folder}; printf '{settings}' \"{path}\" >{folder}/direnv.toml"


@pytest.mark.parametrize(
    ("show", "action", "expected"),
    [
        (MISE, "mise trust; mise trust sub/mise.toml", ["top", "sub"]),
        (MISE, "mise trust; mise trust --ignore sub/mise.toml", ["top"]),
        (MISE, "mise trust; mise trust --ignore", []),
        (MISE, mise_setting("$(dirname $PWD)/repo"), ["top", "sub"]),
        (MISE, mise_setting("$(dirname $PWD)/rep"), []),
        (DIRENV, "direnv allow", ["top"]),
        (DIRENV, "direnv allow sub", ["sub"]),
        (DIRENV, "direnv allow; echo : >>.envrc", []),
        (DIRENV, direnv_setting("prefix", "$(dirname $PWD)/rep"), ["top", "sub"]),
        (DIRENV, direnv_setting("prefix", "$PWD/sub"), ["sub"]),
        (DIRENV, direnv_setting("exact", "$PWD/.envrc"), ["top"]),
    ],
)
def test_the_checkout_has_the_worktrees_trust(rig, project, tmp_path, show, action, expected):
    sh(project, action)
    assert loaded(rig, tmp_path, show) == expected


@pytest.mark.parametrize(("show", "tool_name"), [(MISE, "mise"), (DIRENV, "direnv")])
def test_trust_is_for_one_repository_and_ends_when_it_is_withdrawn(
    rig, project, tmp_path, show, tool_name
):
    give, withdraw = {
        "mise": ("mise trust", "mise trust --untrust"),
        "direnv": ("direnv allow", "direnv deny"),
    }[tool_name]
    (other := Project.create(tmp_path / "other")).commit(FILES)
    sh(other, give)
    assert loaded(rig, tmp_path, show) == []
    sh(project, give)
    assert "top" in loaded(rig, tmp_path, show)
    sh(project, withdraw)
    assert loaded(rig, tmp_path, show) == []


def test_direnv_keeps_the_users_own_functions(rig, project, home, tmp_path):
    (home / ".config/direnv").mkdir(parents=True)
    (home / ".config/direnv/direnvrc").write_text("use_top() { export MODE=top; }\n")
    project.commit({".envrc": "use top\n"})
    sh(project, "direnv allow")
    assert loaded(rig, tmp_path, DIRENV) == ["top"]
