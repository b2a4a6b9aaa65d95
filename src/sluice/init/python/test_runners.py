"""Which command runs a Python project's tests."""

import posixpath
import re
import shlex
from typing import NamedTuple

from sluice.init.files import Files, table
from sluice.init.python.requirements import Requirements

_TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*_test|tests?|conftest)\.py"
_NOT_THE_SUITE = r"(docs?|examples?|samples?|bench\w*|scripts?|tools)/"
_USES_PYTEST = (
    r"(?m)^(import pytest|from pytest\b|(async )?def test|class Test\w*(\((object)?\))?:)"
)


class TestRunner(NamedTuple):
    kind: str
    command: str


def find(files: Files, lists: list[Requirements]) -> TestRunner | None:
    every = files.matching(_TEST_FILE)
    tests = [path for path in every if not re.match(_NOT_THE_SUITE, path)]
    if not any(each.has("pytest-django") for each in lists) and (django := _django(files)):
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
    tool = table(files.toml("pyproject.toml"), "tool")
    if "pytest" in tool:
        return table(tool, "pytest") | table(tool, "pytest", "ini_options")
    if files.among("pytest.ini"):
        return table(files.ini("pytest.ini"), "pytest")
    return files.ini("tox.ini").get("pytest", files.ini("setup.cfg").get("tool:pytest"))


def _django(files: Files) -> str | None:
    def first(pattern: str, word: str) -> str | None:
        found = [p for p in files.matching(pattern) if not re.match(_NOT_THE_SUITE, p)]
        return min((p for p in found if word in files.text(p)), key=len, default=None)

    if script := first(r"(tests?/)?run_?tests\.py", "django"):
        return shlex.join(["python", script])
    if script := first(r"([^/]*/)?manage\.py", "django"):
        # Django looks for tests under the current folder.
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
    """None unless unittest would find every test: it passes over others in silence."""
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
    while folder and files.among(f"{folder}/__init__.py"):
        folder = posixpath.dirname(folder)
    return folder
