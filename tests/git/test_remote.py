import http.server
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sluice.git import remote
from sluice.git.landing import Moved
from sluice.git.remote import Fenced, Refused, Unreachable
from sluice.git.transport import normalise
from sluice.model.errors import SluiceError
from tests.git.rig import FILE_CLONES, aside, attempt, clone, hook, repo, script
from tests.project import Project, eventually, processes_under

FENCE = "refs/sluice/fence"


@pytest.fixture
def origin(project, tmp_path):
    origin = clone(project.path, tmp_path / "origin.git", "--bare")
    project.git("remote", "add", "origin", "../origin.git")
    return origin


@pytest.fixture
def locked_server():
    """The address of a server on loopback that accepts nobody, and the logins that it saw."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers.get("Authorization"))
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}", seen
        server.shutdown()


def push(project, new, fence=None):
    remote.push_tip(repo(project), "origin", "main", project.tip(), new, fence and (FENCE, fence))


def at_once(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def test_fetches_at_once_all_see_the_tip_and_touch_nothing_else(project, origin):
    for start in ("main", "main~"):  # the second time, the branch has been rewound
        origin.git("update-ref", "refs/heads/main", tip := aside(origin, {start: ""}, start))
        origin.git("tag", "-f", "v1")
        seen = at_once(*[lambda: remote.fetch_tip(repo(project), "origin", "main")] * 6)
        assert set(seen) == {tip}
    assert project.git("for-each-ref", "--format=%(refname)").split() == [
        "refs/heads/main",
        "refs/remotes/origin/main",
    ]
    assert not (project.path / ".git/FETCH_HEAD").exists()
    assert remote.fetch_tip(repo(project), "origin", "unknown") is None


def test_a_push_lands_whatever_the_users_push_settings(project, origin, tmp_path):
    library = Project.create(tmp_path / "library")
    project.git(*FILE_CLONES, "submodule", "add", str(library.path), "lib")
    project.git("config", "push.recurseSubmodules", "check")
    project.git("config", "push.followTags", "true")
    project.git("config", "remote.origin.mirror", "true")
    project.git("config", "remote.origin.fetch", "refs/heads/x:refs/remotes/origin/x")
    hook(project, "pre-push", "exit 1")
    project.git("tag", "-am", "Private", "private")
    unpushed = Project(project.path / "lib").commit({})
    push(project, new := aside(project, {"lib": ("160000", unpushed)}))
    assert (origin.tip(), project.tip("origin/main"), origin.git("tag")) == (new, new, "")


@pytest.mark.parametrize("change", ["forward", "rewound", "deleted"])
def test_a_push_is_leased_on_the_tested_base(project, origin, change):
    project.commit({"a": ""})
    theirs = {"forward": aside(project, {"b": ""}), "rewound": "main~", "deleted": ""}[change]
    origin.git("config", "receive.denyDeleteCurrent", "ignore")
    project.git("push", "-q", "origin", f"{theirs}:refs/heads/main")
    before = origin.git("for-each-ref")
    with pytest.raises(Moved):
        push(project, aside(project, {"c": ""}))
    assert origin.git("for-each-ref") == before


def test_a_refusal_comes_in_the_remotes_words(project, origin):
    hook(origin, "pre-receive", r"printf '\033[31mmain needs a review\n'; exit 1")
    with pytest.raises(Refused, match="remote: main needs a review; pre-receive hook declined"):
        push(project, aside(project, {"a": ""}))


def test_a_push_whose_answer_is_lost_is_settled_by_looking(project, origin):
    new, fence = aside(project, {"a": ""}), remote.set_fence(repo(project), "origin", FENCE)
    dies = hook(origin, "pre-receive", "kill -9 $PPID")
    with pytest.raises(Unreachable):
        push(project, new, fence)
    dies.unlink()
    hook(origin, "reference-transaction", "[ $1 != committed ] || ! grep -q main || kill -9 $PPID")
    push(project, new, fence)
    assert origin.tip() == new


def test_only_the_newest_fence_lets_a_push_through(project, origin, tmp_path):
    new, other = aside(project, {"a": ""}), clone(origin.path, tmp_path / "other")
    stale = remote.set_fence(repo(project), "origin", FENCE)
    fresh = remote.set_fence(repo(other), "origin", FENCE)
    with pytest.raises(Fenced):
        push(project, new, stale)
    assert origin.tip() == project.tip()
    push(other, theirs := aside(other, {"b": ""}), fresh)
    assert origin.git("for-each-ref", "--format=%(objectname)") == theirs


def test_a_fence_that_changes_during_the_push_stops_it(project, origin):
    fence = remote.set_fence(repo(project), "origin", FENCE)
    hook(origin, "pre-receive", f"env -u GIT_QUARANTINE_PATH git update-ref {FENCE} main")
    with pytest.raises(Fenced):
        push(project, aside(project, {"a": ""}), fence)
    assert origin.tip() == project.tip()


def test_commits_travel_between_hosts(project, origin, tmp_path):
    commits = [aside(project, {name: ""}) for name in "ab"]
    other = clone(origin.path, tmp_path / "other")
    at_once(*[lambda: remote.publish(repo(project), "origin", commits)] * 4)
    with pytest.raises(SluiceError, match="111111111111 is neither"):
        remote.obtain(repo(other), "origin", ["1" * 40, *commits])
    assert other.files(commits[1]) == {"README", "b"}
    at_once(*[lambda: remote.unpublish(repo(project), "origin", commits)] * 3)
    remote.unpublish(repo(project), "origin", commits)
    assert origin.git("for-each-ref", "refs/sluice") == ""
    other.git("remote", "set-url", "origin", str(tmp_path / "nowhere"))
    remote.obtain(repo(other), "origin", commits)


def test_a_commit_that_came_without_its_files_is_fetched_again(project, origin, tmp_path):
    other, commit = clone(origin.path, tmp_path / "other"), aside(project, {"a": "text"})
    remote.publish(repo(project), "origin", [commit])
    raw = attempt(project, "cat-file", "commit", commit).stdout
    other._run(["git", "hash-object", "-w", "-t", "commit", "--stdin"], raw)
    remote.obtain(repo(other), "origin", [commit])
    assert other.git("show", f"{commit}:a") == "text"


def test_large_files_go_with_a_push(project, origin):
    project.git("remote", "set-url", "origin", origin.path.as_uri())
    project.git("lfs", "install", "--local")
    work = project.branch("work", {".gitattributes": "*.bin filter=lfs", "a.bin": "large"})
    push(project, work.tip("HEAD"))
    assert [p.read_text() for p in origin.path.glob("lfs/objects/*/*/*")] == ["large"]


def test_the_local_branch_follows_only_when_that_is_safe(project):
    new = aside(project, {"README": "new"})
    project.write({"README": "mine"})
    assert "README" in remote.follow(repo(project), "main", new)
    project.git("restore", "README")
    assert remote.follow(repo(project), "main", new) is None
    assert (project.path / "README").read_text() == "new"
    mine = project.commit({"unpushed": ""})
    assert "has commits" in remote.follow(repo(project), "main", aside(project, {}, new))
    assert "no local branch" in remote.follow(repo(project), "other", new)
    assert project.tip() == mine


def test_a_silent_remote_is_given_up_on_and_nothing_is_left_running(project, tmp_path, home):
    ssh = script(tmp_path / "ssh", "[ $1 = -G ] || { sleep 500 & sleep 500; }")
    project.git("remote", "add", "origin", "host.invalid:repo")
    project.git("config", "core.sshCommand", str(ssh))
    project.git("config", "sluice.remoteTimeout", "1")
    with pytest.raises(Unreachable, match="no answer after 1s"):
        remote.fetch_tip(repo(project), "origin", "main")
    eventually(lambda: not processes_under(home))


def test_credentials_are_never_asked_for_or_shown(project, tmp_path, monkeypatch, locked_server):
    address, seen = locked_server
    ask = script(tmp_path / "ask", f"touch {tmp_path}/asked; echo x")
    monkeypatch.setenv("GIT_ASKPASS", str(ask))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    project.git("config", "core.askPass", str(ask))
    for login in ("", "me:hunter2@", "hunter2@"):
        project.git("config", "remote.origin.url", f"http://{login}{address}/repo")
        with pytest.raises(Refused) as raised:
            push(project, project.tip())
        assert "hunter2" not in str(raised.value)
    assert not (tmp_path / "asked").exists()

    project.git("config", "credential.helper", "!echo username=a; echo password=b; :")
    with pytest.raises(Refused):
        remote.fetch_tip(repo(project), "origin", "main")
    assert seen[-1] == "Basic YTpi"


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:team/app.git",
        "example.com:/team/app",
        "ssh://git@Example.COM:2222/team/app.git/",
        "ssh://example.com/~/team/app",
        "https://me:p@ss@example.com/team//app?token=x",
        "https://me:p/ss@example.com/team/app",
        "git://example.com/team/%61pp/.git",
    ],
)
def test_spellings_of_an_address_agree(url):
    assert normalise(url, "/") == "example.com/team/app"


def test_the_identity_of_a_repository(project, origin, tmp_path):
    project.git("config", f"url.{tmp_path}/.insteadOf", "short:")
    for url in ("../origin", f"{origin.path}/", origin.path.as_uri(), "short:origin.git"):
        project.git("remote", "set-url", "origin", url)
        assert remote.identity(repo(project), "origin") == str(origin.path.resolve())
    project.git("config", "sluice.repository", "ours")
    assert remote.identity(repo(project), "origin") == "ours"
    with pytest.raises(SluiceError, match="no remote named --upload-pack=x"):
        remote.identity(repo(project), "--upload-pack=x")
