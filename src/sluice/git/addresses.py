"""Gives the many spellings of one repository's address a single name."""

import os
import re

_ALIASES = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}
_HOST = r"(?P<host>\[[^\]]*\]|[^/:]*)"


def normalise(url: str, base: str) -> str:
    """`host/path`, or an absolute path; a relative one is taken from `base`."""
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
