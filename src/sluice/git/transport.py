"""Runs git against a remote with no prompts, a time limit, and passwords redacted."""

import os
import re
import shlex

from sluice.git import config
from sluice.git.process import NO_PROMPTS, GitOutput, TimedOut, call
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.text import joined_lines, plain

TIMEOUT = 120
_ANY = range(-64, 256)  # every exit code, and every signal
_DENIED = (
    r"(?i)authentication failed|could not read (username|password)|unable to get password"
    r"|permission denied|permission to .* denied|access denied|not allowed to|not authorized"
    r"|host key verification failed|returned error: 40[134]|repository.* not found"
    r"|does not support --atomic"
)
# What servers say when a branch takes no push at all, or none from this user.
_CLOSED = (
    r"(?i)protected branch|(pull|merge) request|branch is currently checked out|unpacker error"
    r"|\b(read.only|maintenance|frozen|freeze|locked|archived|quota|no space|try again)\b"
    r"|internal (server )?error|unavailable|unable to (create|write|migrate)"
)
_ALIASES = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}
_HOST = r"(?P<host>\[[^\]]*\]|[^/:]*)"


class Unreachable(SluiceError):
    """No answer, or one that may be different next time."""

    def __init__(self, remote: str, said: str) -> None:
        message = f"the remote {remote} cannot be reached: {joined_lines(said)}"
        super().__init__("unreachable", message, [f"git ls-remote {shlex.quote(remote)}"])


class Refused(SluiceError):
    """The remote answered no, and will until someone changes its rules or the credentials."""

    def __init__(self, remote: str, said: str) -> None:
        super().__init__("refused", f"the remote {remote} refused: {joined_lines(said)}")


class Rejected(Refused):
    """A rule of the remote's turned a push down, perhaps for what one commit in it holds."""

    takes_other_pushes = False


def url(repo: Repository, remote: str) -> str:
    if not (found := config.read(repo).get(f"remote.{remote}.url")):
        steps = ["git remote -v", f"git remote add {shlex.quote(remote)} URL"]
        raise SluiceError("no-remote", f"this clone has no remote named {remote}", steps)
    return found


def run(repo: Repository, remote: str, *args: str, input: str = "") -> GitOutput:
    """Git's output, whatever its exit code. Raises Unreachable if there is none in time."""
    address = url(repo, remote)
    limit = config.read(repo).get("sluice.remotetimeout", str(TIMEOUT))
    if not limit.isdecimal() or not int(limit):
        message = f"sluice.remoteTimeout is {limit!r}; it must be a number of seconds"
        raise SluiceError("bad-settings", message, [f"git config sluice.remoteTimeout {TIMEOUT}"])
    # Git gives up on a ref's lock after 100 ms, and other fetches take the same ones.
    options = ("-c", "core.filesRefLockTimeout=2000", "-c", "maintenance.auto=false")
    cwd, seconds = repo.home(), int(limit)
    try:
        result = call(cwd, *options, *args, input=input, env=NO_PROMPTS, ok=_ANY, timeout=seconds)
    except TimedOut as error:
        raise Unreachable(remote, error.stderr) from None
    return GitOutput(result.code, _redact(result.out, address), _redact(result.err, address))


def failure(remote: str, result: GitOutput) -> Unreachable | Refused:
    """Classifies a failed fetch or push."""
    # `push --porcelain` gives each ref a line: a flag, the refspec, and a summary.
    rejections = re.findall(r"(?m)^!\t.*\t\[remote rejected\] \((.*)\)", result.out)
    lines = [line.strip() for line in plain(result.err).split("\n")] + rejections
    noise = ("hint:", "error: failed to push some refs")
    kept = [line for line in lines if line not in ("", "remote:") and not line.startswith(noise)]
    said = "\n".join(list(dict.fromkeys(kept))[-20:]) or f"git ended with {result.code}"
    if is_race(result) or not (rejections or re.search(_DENIED, said)):
        return Unreachable(remote, said)
    refuses_all = re.search(_DENIED, said) or re.search(_CLOSED, said)
    return Refused(remote, said) if refuses_all else Rejected(remote, said)


def is_race(result: GitOutput) -> bool:
    """Whether git failed because another git was changing the same ref, here or on the remote."""
    signs = (
        r"cannot lock ref|unable to update local ref|incorrect old value|reference already exists"
        r"|reference does not exist|shallow\.lock|shallow file has changed"
    )
    return bool(re.search(signs, result.err + result.out))


def _redact(text: str, address: str) -> str:
    if found := re.search(r"://([^:/@]*):(.+)@", address):
        from urllib.parse import unquote  # slow, and the driver seldom needs it

        for secret in (found[2], unquote(found[2])):
            # A short one would match inside ordinary words.
            text = text.replace(secret, "***") if len(secret) > 3 else text
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def normalise(url: str, base: str) -> str:
    """One name for all spellings of an address: `host/path`, or a path resolved from `base`."""
    url = re.sub(r"^[\w+.-]+::", "", url)  # the name of a remote helper
    if found := re.fullmatch(rf"([\w+.-]+)://(?:[^/]*@|[^/:]*:\D.*@)?{_HOST}(?::\d*)?(/.*)?", url):
        from urllib.parse import unquote  # slow, and only a shared queue needs it

        path = unquote(re.split("[?#]", found[3] or "")[0])
        return _local(path) if found[1] == "file" else _hosted(found["host"], path)
    # As git has it, a colon before any slash makes it an address for ssh.
    if found := re.fullmatch(rf"(?:[^/]*@)?{_HOST}:(.*)", url):
        return _hosted(found["host"], found[2])
    return _local(os.path.join(base, os.path.expanduser(url)))


def _hosted(host: str, path: str) -> str:
    # The port is left out because ssh and https never share one.
    host = _ALIASES.get(host.lower(), host.lower())
    path = os.path.normpath(path.strip("/")).removeprefix("~/").removesuffix(".git").rstrip("/")
    return f"{host}/{path.lower() if host in _ALIASES.values() else path}"


def _local(path: str) -> str:
    path = path.rstrip("/")
    tries = (f"{path}{suffix}" for suffix in ("/.git", "", ".git/.git", ".git"))
    found = next((folder for folder in tries if os.path.isfile(f"{folder}/HEAD")), path)
    return os.path.realpath(found).removesuffix("/.git")
