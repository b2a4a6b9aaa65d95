"""Which command runs a Python project's tests."""

import posixpath
import re
import shlex
from collections import Counter
from typing import NamedTuple

from sluice.init.files import Files, strings, table
from sluice.init.python.requirements import Dependencies, tox_settings

_TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*_test|tests?|conftest)\.py"
_NOT_THE_SUITE = r"(docs?|examples?|samples?|bench\w*|scripts?|tools)/"
_USES_PYTEST = (
    r"(?m)^(import pytest|from pytest\b|(async )?def test|class Test\w*(\((object)?\))?:)"
)


class TestRunner(NamedTuple):
    kind: str
    command: str
    is_from_tox: bool = False
    """If so, it needs tox's dependencies."""


def find(files: Files, lists: list[Dependencies]) -> TestRunner | None:
    every = files.matching(_TEST_FILE)
    tests = [path for path in every if not re.match(_NOT_THE_SUITE, path)]
    if not any(each.has("pytest-django") for each in lists):
        if django := _django_in_tox(files):
            return TestRunner("django", django, is_from_tox=True)
        if django := _django(files, tests):
            return TestRunner("django", django)
    settings = _pytest_settings(files)
    if not tests and settings is None:
        return None
    declared = settings is not None or any(each.has("pytest") for each in lists)
    if not declared and (unittest := _unittest(files, tests)):
        return TestRunner("unittest", unittest)
    # Examples and benchmarks often import what the tests' lists do not hold.
    narrow = tests != every and "testpaths" not in (settings or {})
    folders = sorted({path.partition("/")[0] for path in tests} - {"conftest.py"}) if narrow else []
    return TestRunner("pytest", shlex.join(["python", "-m", "pytest", "-q", *folders]))


def _pytest_settings(files: Files) -> dict[str, object] | None:
    tool = files.pyproject("tool")
    if "pytest" in tool:
        return table(tool, "pytest") | table(tool, "pytest", "ini_options")
    if files.existing("pytest.ini"):
        return table(files.ini("pytest.ini"), "pytest")
    return files.ini("tox.ini").get("pytest", files.ini("setup.cfg").get("tool:pytest"))


def _django_in_tox(files: Files) -> str | None:
    """tox's command, if it names the settings and needs none of tox's substitutions."""
    tox = tox_settings(files)
    commands = "\n".join(strings(tox.get("commands"))).replace("\\\n", " ")
    commands = re.sub(r"\{posargs:?([^{}]*)\}|\s#.*", r"\1", commands)
    found = re.search(r"(?m)(?:-m django|\bdjango-admin(?:\.py)?) +test\b([^{'\"\n]*)$", commands)
    if not found or "changedir" in tox or "change_dir" in tox:
        return None
    words = [word for word in found[1].split() if word != "--noinput"]
    if "--settings" not in found[1]:
        variables = str(tox.get("setenv") or tox.get("set_env"))
        if not (module := re.search(r"(?m)^DJANGO_SETTINGS_MODULE *= *([\w.]+)$", variables)):
            return None
        words.append(f"--settings={module[1]}")
    return shlex.join(["python", "-m", "django", "test", "--noinput", *words])


def _django(files: Files, tests: list[str]) -> str | None:
    def first(pattern: str, word: str) -> str | None:
        found = [p for p in files.matching(pattern) if not re.match(_NOT_THE_SUITE, p)]
        return min((p for p in found if word in files.text(p)), key=len, default=None)

    if script := first(r"(tests?/)?run_?tests\.py", "django"):
        return shlex.join(["python", script])
    # Django looks for tests under the current folder. One with few of them is a sample app.
    tops = Counter(path.partition("/")[0] for path in tests)
    holders = [re.escape(top) for top, count in tops.items() if 2 * count > len(tests)]
    where = "".join(holders) if tests else "[^/]*"
    if script := first(rf"({where}/)?manage\.py", "django"):
        folder = posixpath.dirname(script)
        steps = [f"cd ./{shlex.quote(folder)}"] if folder else []
        # With this storage, no template that names a static file renders until they are collected.
        if first(r"(.*/)?settings(/[^/]*)?\.py", "ManifestStaticFilesStorage"):
            steps.append("python manage.py collectstatic --noinput")
        return " && ".join([*steps, "python manage.py test --noinput"])
    if settings := first(r"tests?/(test_)?settings\.py", "INSTALLED_APPS"):
        module = settings.removesuffix(".py").replace("/", ".")
        return f"python -m django test --noinput --settings={module}"
    return None


def _unittest(files: Files, tests: list[str]) -> str | None:
    """None unless unittest would find every test: it skips the others silently."""
    start = posixpath.commonpath([posixpath.dirname(path) for path in tests])
    for path in tests:
        folder, name = posixpath.split(path)
        if not name.startswith("test") or re.search(_USES_PYTEST, files.text(path)):
            return None
        if len(_import_root(files, folder)) > len(start):
            return None
    where = ["-s", start, "-t", _import_root(files, start) or "."] if start else []
    return shlex.join(["python", "-m", "unittest", "discover", *where])


def _import_root(files: Files, folder: str) -> str:
    """The nearest folder, from this one up, that is not a package."""
    while folder and files.existing(f"{folder}/__init__.py"):
        folder = posixpath.dirname(folder)
    return folder
