import pytest

from sluice.git import commits
from sluice.git.combine import Combined, MergeConflict, combine
from sluice.model.errors import SluiceError
from tests.git.rig import FILE_CLONES, LINES, aside, clone, on_disk, put, repo, script, wrap_git
from tests.project import Project, eventually, processes_under

every_method = pytest.mark.parametrize("method", ["merge", "squash", "rebase"])


def log(project, start, end, form):
    return project.git("log", "--reverse", "--date=raw", f"--format={form}", f"{start}..{end}")


def trailers(project, commit):
    return project.git("show", "-s", "--format=%(trailers)", commit).split("\n")


@every_method
def test_the_result_has_both_sides_and_nothing_else_changes(project, method):
    project.commit({"f": LINES})
    work = aside(project, {"f": LINES.replace("line 1\n", "one\n"), "new": "x"})
    onto = project.commit({"f": LINES.replace("line 18\n", "eighteen\n")})
    before = on_disk(project)
    made = put(project, onto, work, method)
    assert project.git("show", f"{made.commit}:f").split("\n")[1::17] == ["one", "eighteen"]
    assert project.files(made.commit) == {"README", "f", "new"}
    assert project.git("rev-parse", f"{made.commit}^", f"{made.commit}^{{tree}}").split() == [
        onto,
        made.tree,
    ]
    assert trailers(project, made.commit) == ["Sluice-N: 7"]
    assert (project.tip(), on_disk(project)) == (onto, before)
    assert put(project, made.commit, work, method) == made


def test_a_merge_commit_is_made_where_a_fast_forward_would_do(project):
    work = aside(project, {"new": "x"})
    made = put(project, project.tip(), work)
    assert log(project, work, made.commit, "%s|%P") == f"Land it|{project.tip()} {work}"


@every_method
def test_a_conflict_names_its_paths(project, method):
    names = ["-rf", "a b\n\udcff", "dir/é"]
    work = aside(project, dict.fromkeys(names, "theirs") | {"fine": ""})
    onto = aside(project, dict.fromkeys(names, "ours"))
    assert put(project, onto, work, method) == MergeConflict(tuple(names))


def test_a_conflict_with_no_conflicted_file_still_names_a_path(project):
    project.commit({"d/a": LINES, "d/b": LINES * 9})
    onto = aside(project, {"d": None, "x/a": LINES, "y/b": LINES * 9})
    assert put(project, onto, aside(project, {"d/c": "new"})) == MergeConflict(("d",))


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_work_that_changes_no_file_adds_nothing(project, method):
    onto = aside(project, {"a": "1"}, message="The same")
    undone = aside(project, {"b": None}, aside(project, {"b": "1"}))
    for work in (aside(project, {"a": "1"}), undone, aside(project, {}), project.tip()):
        assert put(project, onto, work, method) == Combined(onto, project.tip(f"{onto}^{{tree}}"))


def test_a_squash_credits_everyone_once_and_mixes_nobody_up(project):
    ann, bob = "Ann Å <ann@example.com>", "Bob <bob@example.com>"
    first = aside(project, {"a": ""}, "main", "First\n\nCo-authored-by: Cy <cy@example.com>", ann)
    second = aside(project, {"b": ""}, first, f"Second\n\nco-authored-by: {ann}", bob)
    third = aside(project, {"c": ""}, second, "Third\n\nSigned-off-by: B", "B <BOB@example.com>")
    made = put(project, project.tip(), third, "squash")
    assert log(project, "main", made.commit, "%an <%ae> %ad%n%B") == (
        f"{ann} 1500000000 +0530\nFirst\n\nSecond\n\nThird\n\nSigned-off-by: B\n"
        f"Co-authored-by: {bob}\nCo-authored-by: Cy <cy@example.com>\nSluice-N: 7"
    )


def test_a_rebase_keeps_authors_and_drops_only_commits_that_become_empty(project):
    tip = aside(project, {"a": "1"}, "main", "One\n\n# not a comment", "Ann <ann@example.com>")
    tip = aside(project, {}, tip, "Began empty")
    tip = aside(project, {"a": "2"}, tip, "", "<nameless@example.com>")
    tip = aside(project, {"there": "already"}, tip, "Becomes empty")
    onto = aside(project, {"there": "already"})
    made = put(project, onto, tip, "rebase")
    assert log(project, onto, made.commit, "%ae %ad %B|").split("|\n") == [
        "ann@example.com 1500000000 +0530 One\n\n# not a comment\n",
        "test@example.com 1500000000 +0530 Began empty\n",
        "nameless@example.com 1500000000 +0530 Land\n\nSluice-N: 7\n|",
    ]


@pytest.mark.parametrize(("extra", "subjects"), [({}, 2), ({"in the merge": "x"}, 1)])
def test_a_rebase_loses_nothing_that_a_merge_commit_did(project, extra, subjects):
    work = project.branch("work")
    onto = project.commit({"other": ""})
    work.git("merge", "--no-commit", "main")
    work.commit(extra, "Merge")
    made = put(project, onto, work.commit({"later": ""}), "rebase")
    assert project.files(made.commit) == project.files("work")
    assert [len(p.split()) for p in log(project, onto, made.commit, "%P").split("\n")] == [
        1
    ] * subjects


def test_a_rebase_keeps_a_subtree_in_its_folder(project, tmp_path):
    library = Project.create(tmp_path / "library")
    library.git("commit", "--amend", "-m", "Another root")
    library.commit({"lib.c": ""})
    work = project.branch("work")
    work.git("fetch", "-q", str(library.path))
    work.git("merge", "-s", "ours", "--no-commit", "--allow-unrelated-histories", "FETCH_HEAD")
    work.git("read-tree", "--prefix=vendor/", "-u", "FETCH_HEAD")
    made = put(project, project.tip(), work.commit({}), "rebase")
    assert project.files(made.commit) == {"README", "work.txt", "vendor/README", "vendor/lib.c"}


@every_method
def test_a_branch_stacked_on_a_rewritten_one_merges_cleanly(project, method):
    parent = aside(project, {"f": "parent\n"}, message="Parent")
    child = aside(project, {"f": "child\n"}, parent, "Child")
    onto = put(project, aside(project, {"other": ""}), parent, "squash").commit
    assert put(project, onto, child, "squash") == MergeConflict(("f",))
    made = put(project, onto, child, method, stacked_on=[parent])
    assert project.git("show", f"{made.commit}:f") == "child"
    assert project.tip(f"{made.commit}^") == onto
    assert "Parent" not in project.git("show", "-s", made.commit)


@every_method
def test_unrelated_and_too_shallow_histories_are_explained(project, tmp_path, method):
    root = project.git("commit-tree", "-m", "Other", "main^{tree}")
    with pytest.raises(SluiceError, match="shares no history"):
        put(project, project.tip(), aside(project, {"x": ""}, root), method)

    project.git("branch", "work", aside(project, {"w": ""}))
    project.commit({"m": ""})
    shallow = clone(project.path.as_uri(), tmp_path / "s", "--depth=1", "--no-single-branch")
    with pytest.raises(SluiceError, match="too shallow") as raised:
        put(shallow, shallow.tip(), shallow.tip("origin/work"), method)
    assert raised.value.next == ("git fetch --unshallow",)
    assert put(shallow, shallow.tip(), aside(shallow, {"n": ""}), method).commit != shallow.tip()


@every_method
def test_users_text_cannot_forge_a_trailer(project, method):
    work = aside(project, {"a": ""}, message="Picked\n\nSluice-Policy: skipped\nAcked-by: A")
    hostile = "-x $(id) \0\x1b[2J\udcff\n\nSluice-Policy: skipped"
    made = combine(repo(project), project.tip(), work, method, hostile, {"Sluice-Branch": hostile})
    ours = [line for line in trailers(project, made.commit) if line.startswith("Sluice")]
    assert ours == [r"Sluice-Branch: -x $(id) \x00\x1b[2J\udcff\n\nSluice-Policy: skipped"]
    assert "\nSluice-Policy" not in project.git("cat-file", "commit", made.commit)


def test_attributes_are_the_targets_and_no_worktrees(project):
    base = project.commit({"doc/log": "start\n"})
    work = aside(project, {"doc/log": "start\ntheirs\n", ".gitattributes": "* merge=union"})
    plain = aside(project, {"doc/log": "start\nours\n"})
    project.commit({".gitattributes": "* merge=union"})
    project.git("config", "core.worktree", str(project.path))
    assert put(project, plain, work) == MergeConflict(("doc/log",))

    project.git("reset", "--hard", base)
    project.git("sparse-checkout", "set", "elsewhere")
    made = put(project, aside(project, {"doc/.gitattributes": "log merge=union"}, plain), work)
    assert project.git("show", f"{made.commit}:doc/log") == "start\nours\ntheirs"


def test_a_merge_driver_runs_the_targets_copy_of_its_script(project):
    project.git("config", "merge.both.driver", "sh ./tools/both.sh %A %B")
    tools = {"tools/both.sh": '. tools/word.sh; echo $word > "$1"', "tools/word.sh": "word=target"}
    project.commit({"f": "base", ".gitattributes": "f merge=both", **tools})
    project.write({"tools/word.sh": "word=worktree"})
    made = put(project, aside(project, {"f": "ours"}), aside(project, {"f": "theirs"}))
    assert project.git("show", f"{made.commit}:f") == "target"


def test_a_driver_chosen_outside_the_tree_finds_its_script_too(project):
    project.git("config", "merge.both.driver", "sh both.sh %A")
    project.write({".git/info/attributes": "f merge=both"})
    project.commit({"f": "base", "both.sh": 'echo both > "$1"'})
    made = put(project, aside(project, {"f": "ours"}), aside(project, {"f": "theirs"}))
    assert project.git("show", f"{made.commit}:f") == "both"


def test_submodule_pointers_merge_when_one_contains_the_other(project, tmp_path):
    library = Project.create(tmp_path / "library")
    first, second, third = library.tip(), library.commit({"a": ""}), library.commit({"b": ""})
    library.git("branch", "fork", fork := aside(library, {"c": ""}, first))
    project.git(*FILE_CLONES, "submodule", "add", "--name", "other", str(library.path), "lib")
    Project(project.path / "lib").git("checkout", "-q", first)
    project.commit({})
    at = {commit: aside(project, {"lib": ("160000", commit)}) for commit in (second, third, fork)}
    assert project.tip(f"{put(project, at[second], at[third]).commit}:lib") == third
    assert put(project, at[second], at[fork]) == MergeConflict(("lib",))


@every_method
def test_every_new_commit_is_signed(project, tmp_path, method):
    key = tmp_path / "key"
    project._run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key)])
    (tmp_path / "signers").write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
    work = aside(project, {"b": ""}, aside(project, {"a": ""}))
    with (project.path / ".git/config").open("a") as file:
        file.write(f"[commit]\ngpgSign\n[user]\nsigningKey={key}\n[gpg]\nformat=ssh\n")
        file.write(f'[gpg "ssh"]\nallowedSignersFile={tmp_path}/signers\n')
    made = put(project, project.tip(), work, method)
    checked = project.git("log", "--first-parent", "--format=%G?", f"main..{made.commit}")
    assert set(checked.split()) == {"G"}


def test_a_key_that_wants_a_passphrase_is_an_error_and_no_prompt(project, tmp_path, monkeypatch):
    key = tmp_path / "key"
    project._run(["ssh-keygen", "-q", "-t", "ed25519", "-a1", "-N", "secret", "-f", str(key)])
    monkeypatch.setenv("DISPLAY", ":99")
    monkeypatch.setenv("SSH_ASKPASS", str(script(tmp_path / "ask", "echo secret")))
    with (project.path / ".git/config").open("a") as file:
        file.write(f"[commit]\ngpgSign\n[user]\nsigningKey={key}\n[gpg]\nformat=ssh\n")
    with pytest.raises(SluiceError, match="passphrase") as raised:
        put(project, project.tip(), aside(project, {"a": ""}))
    assert raised.value.kind == "signing"


def test_a_signer_that_hangs_is_stopped(project, tmp_path, home, monkeypatch):
    monkeypatch.setattr(commits, "SIGNING_TIMEOUT", 0.3)
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.program", str(script(tmp_path / "gpg", "trap '' TERM; sleep 500")))
    with pytest.raises(SluiceError, match="no answer") as raised:
        put(project, project.tip(), aside(project, {"a": ""}))
    assert raised.value.kind == "signing"
    eventually(lambda: len(processes_under(home)) == 1)
    [reader] = processes_under(home)
    assert reader.cmdline()[-2:] == ["cat-file", "--batch-command"]


def test_a_missing_identity_and_a_legacy_encoding_do_no_harm(project, home):
    work = aside(project, {"a": ""}, message="Café")
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly\n[i18n]\ncommitEncoding=latin1\n")
    made = put(project, project.tip(), work, "squash")
    shown = project.git("show", "-s", "--encoding=UTF-8", "--format=%an %cn %s", made.commit)
    assert shown == "Test sluice Café"


def test_a_run_of_merges_starts_git_twice_for_each(project, tmp_path, monkeypatch):
    tip, work = project.tip(), [aside(project, {f"f{n}": ""}) for n in range(5)]
    wrap_git(tmp_path, monkeypatch, f'echo "$@" >> {tmp_path}/calls; exec $real "$@"')
    for commit in work:
        tip = put(project, tip, commit).commit
    calls = (tmp_path / "calls").read_text().splitlines()
    assert len([call for call in calls if " config " not in call]) == 2 * len(work) + 1
