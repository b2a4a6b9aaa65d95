"""Where a Python project lists its dependencies, and which of those lists its checks need."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from sluice.init.files import Files, strings, table
from sluice.model.graphs import closure

Kind = Literal["project", "extra", "group", "file", "packages"]
TOX = "testenv"
"""The name of the list that all of tox's environments start from."""
_ALWAYS = ("", "base", "common")
_FOR_TESTS = ("test", "tests", "testing", "hatch-test")
_FOR_DEVELOPMENT = ("dev", "develop", "development", "local", "default")
# tox lists these to fill its environment, or to run hooks. Tests do not import them.
_INSTALLERS = r"(poetry|tox|nox|pdm|hatch|pipenv|uv|flit|pre-commit|prek)(-.*)?"
_FILE = r"([^/]*/)?[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt"


class Dependencies(NamedTuple):
    """One list. The kind `packages` is for one that installers cannot read, such as tox's."""

    kind: Kind
    name: str
    """The extra's, the group's or the file's."""
    purpose: str
    lines: Sequence[str]

    def has(self, package: str) -> bool:
        return package in map(package_name, self.lines)


class InstallPlan(NamedTuple):
    extras: list[str]
    groups: list[str]
    files: list[str]
    packages: list[str]
    linters: list[str]
    """Those that the project does not declare. Its tests must not be able to import them."""


def package_name(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def lists(files: Files) -> list[Dependencies]:
    return [*_in_pyproject(files), *_in_setuptools(files), *_in_files(files), *_in_tools(files)]


def choose(
    files: Files,
    known: list[Dependencies],
    runners: list[str],
    linters: list[str],
    more: Iterable[Dependencies],
) -> InstallPlan:
    """Picks the lists for tests, or else for development, and any list that has a needed tool."""
    chosen = [each for each in known if each.purpose in _ALWAYS]
    chosen += [*_for_tests(known), *more]
    undeclared: list[str] = []
    separate: list[str] = []
    for tool in dict.fromkeys([*runners, *linters]):
        if any(each.has(tool) for each in chosen):
            continue
        having = [each for each in known if each.has(tool) and each.kind != "packages"]
        if having:
            chosen.append(min(having, key=lambda each: len(each.lines)))
        else:
            (undeclared if tool in runners else separate).append(_pinned(files, known, tool))

    def names(kind: Kind) -> list[str]:
        return list(dict.fromkeys(each.name for each in chosen if each.kind == kind))

    packages = [line for each in chosen if each.kind == "packages" for line in each.lines]
    declared = [each for each in chosen if each.kind != "packages"]
    packages = [p for p in packages if not any(each.has(package_name(p)) for each in declared)]
    packages = list(dict.fromkeys(packages + undeclared))
    return InstallPlan(names("extra"), names("group"), names("file"), packages, separate)


def named_by_ci(files: Files, known: list[Dependencies]) -> list[Dependencies]:
    """Tests often import what only an extra brings, and then CI installs that extra."""
    ci_text, tox = files.ci_text(), tox_settings(files)
    words = re.findall(r"(?:\.\[|--extras?[ =])([\w, -]+?)(?:\]|\s(?!\w+[],]))", ci_text)
    words += _unconditional(tox.get("extras"))
    extras = set(re.findall(r"[\w-]+", " ".join(words)))
    groups = _unconditional(tox.get("dependency_groups"))
    every = "--all-extras" in ci_text
    return [
        each
        for each in known
        if (each.kind == "extra" and (every or each.name in extras) and "doc" not in each.name)
        or (each.kind == "group" and each.name in groups)
    ]


def included(files: Files, names: Iterable[str]) -> list[str]:
    """These requirements files, and all that they name with -r or -c."""

    def named_in(name: str) -> list[str]:
        option = r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)"
        others = re.findall(option, files.text(name))
        folder = posixpath.dirname(name)
        return files.existing(*(posixpath.normpath(posixpath.join(folder, o)) for o in others))

    return sorted(closure(names, named_in))


def lines_of(files: Files, name: str) -> list[str]:
    return [line for each in included(files, [name]) for line in strings(files.text(each))]


def own_extras(files: Files, lines: Iterable[str]) -> list[str]:
    """The extras that lines such as `this-project[cli]` ask for."""
    own = package_name(str(files.pyproject("project").get("name")))
    asked = (re.findall(r"\[(.*?)\]", line)[:1] for line in lines if package_name(line) == own)
    return [extra.strip() for found in asked for names in found for extra in names.split(",")]


def _for_tests(known: list[Dependencies]) -> list[Dependencies]:
    for purposes in (_FOR_TESTS, _FOR_DEVELOPMENT):
        meant = [each for each in known if each.purpose in purposes]
        # A copy of tox's list would not follow later changes, so the project's own come first.
        if found := [each for each in meant if each.kind != "packages"] or meant:
            return found
    return []


def _pinned(files: Files, known: list[Dependencies], tool: str) -> str:
    """A tool that is not among the dependencies, at the version that tox or pre-commit runs."""
    hook = rf"repo:\s*\S*/(?:mirrors-)?{tool}(?:-pre-commit\S*|-python|\.git)?\s+rev:\s*['\"]?"
    version = r"(?:[0-9a-f]{40}['\"]?\s*# frozen: )?v?(\d+\.[\d.]+)\b"
    if found := re.search(hook + version, files.text(".pre-commit-config.yaml")):
        return f"{tool}=={found[1]}"
    return next((line for each in known for line in each.lines if package_name(line) == tool), tool)


def _in_pyproject(files: Files) -> Iterator[Dependencies]:
    project, poetry = files.pyproject("project"), files.pyproject("tool", "poetry")
    required = strings(project.get("dependencies")) + strings(poetry.get("dependencies"))
    yield Dependencies("project", "", "", required)
    for name, lines in (table(project, "optional-dependencies") | table(poetry, "extras")).items():
        yield Dependencies("extra", name, name, strings(lines))
    groups = files.pyproject("dependency-groups")

    def inner(name: str) -> list[str]:
        items = groups[name] if isinstance(groups[name], list) else []
        named = (str(table(item).get("include-group")) for item in items)
        return [other for other in named if other in groups]

    for name in groups:
        lines = [line for each in sorted(closure([name], inner)) for line in strings(groups[each])]
        yield Dependencies("group", name, name, lines)
    for name, group in table(poetry, "group").items():
        yield Dependencies("group", name, name, strings(table(group, "dependencies")))
    for tool in ("poetry", "uv"):
        if lines := strings(files.pyproject("tool", tool).get("dev-dependencies")):
            yield Dependencies("group", "dev", "dev", lines)


def _in_setuptools(files: Files) -> Iterator[Dependencies]:
    for name, lines in table(files.ini("setup.cfg"), "options.extras_require").items():
        yield Dependencies("extra", name, name, strings(lines))
    if "extras_require" in (script := files.text("setup.py")):
        for name, value in re.findall(r"""["'](\w+)["']\s*:\s*(\[[^]]*|\w+)""", script):
            yield Dependencies("extra", name, name, re.findall(r"""["']([^"']+)["']""", value))


def _in_files(files: Files) -> Iterator[Dependencies]:
    for name in files.matching(_FILE):
        words = re.findall(r"[^\W_]+", name.removesuffix(".txt"))
        purpose = "-".join(dict.fromkeys(word for word in words if word != "requirements"))
        if "/" not in name or name.startswith("requirements/") or purpose in _FOR_TESTS:
            yield Dependencies("file", name, purpose, lines_of(files, name))


def _in_tools(files: Files) -> Iterator[Dependencies]:
    tools = files.pyproject("tool")
    found = {TOX: _unconditional(tox_settings(files).get("deps"))}
    for name, env in files.ini("tox.ini").items():
        if name.startswith(f"{TOX}:"):
            found[name] = _unconditional(env.get("deps"))
    for name, env in table(tools, "hatch", "envs").items():
        keys = ("dependencies", "extra-dependencies")
        found[name] = [line for key in keys for line in strings(table(env).get(key))]
    found |= {name: strings(v) for name, v in table(tools, "pdm", "dev-dependencies").items()}
    for name, lines in found.items():
        plain = [re.sub(r"\s+#.*", "", line) for line in lines if re.match(r"\w[^{]*$", line)]
        if plain := [p for p in plain if not re.fullmatch(_INSTALLERS, package_name(p))]:
            yield Dependencies("packages", name, "test" if name == TOX else name, plain)


def tox_settings(files: Files) -> dict[str, Any]:
    """The settings that all of tox's environments start from."""
    return (
        table(files.ini("tox.ini"), "testenv")
        or table(files.toml("tox.toml"), "env_run_base")
        or files.pyproject("tool", "tox", "env_run_base")
    )


def _unconditional(setting: object) -> list[str]:
    """Without lines such as `py39: mock`, which hold for only some of tox's environments."""
    return [line for line in strings(setting) if not re.match(r"[\w!{},. -]+:(\s|$)", line)]
