"""The linters and type checkers that a Python project has set up, run so as to change no file."""

import re
import shlex
from typing import Any, NamedTuple

from sluice.init.files import Files, table
from sluice.init.python.requirements import Dependencies


class Linter(NamedTuple):
    task: str
    package: str
    command: str
    venv_options: str = ""
    """Options that point it to the project's packages from another environment."""


_CONFIG_FILES = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "isort": (".isort.cfg",),
    "pylint": (".pylintrc", "pylintrc"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
}
_PYTHON = ".venv/bin/python"
# What comes before a program that is run: in a hook, CI, tox, nox or a Makefile.
_BEFORE_COMMAND = r"""(?x:
    \b(?:id|entry|run|script):\ *["']? | \buses:\ *[\w-]+/ | ^commands\ *=\ * | ^[\ \t]+@?
    | ^\ *-\ (?=\w+\ [-.\w]) | (?:\ -m|\ run|\buvx|&&)\ + | \.run\(\s*["']
)"""
_AFTER_COMMAND = r"""(?:-check|-jupyter|-action)?(?=$|["'@,}]|\s(?!\s*(?:[=<>~]|format\b)))"""
_NOT_SOURCE = r"tests?|testing|docs?|examples?|bench\w*|scripts?|setup|conftest|noxfile"


def find(files: Files, lists: list[Dependencies]) -> list[Linter]:
    ci_text, sources = files.ci_text(), shlex.join(_sources(files))
    named = {"files", "packages", "modules"} & _mypy_settings(files).keys()
    candidates = [
        Linter("ruff", "ruff", "ruff check --no-fix"),
        Linter("ruff-format", "ruff", "ruff format --check"),
        Linter("black", "black", "black --check ."),
        # These would look in .venv too, so they are given the project's own code.
        Linter("isort", "isort", f"isort --check {sources}"),
        Linter("flake8", "flake8", f"flake8 {sources}"),
        Linter("pylint", "pylint", f"pylint {sources}"),
        Linter(
            "mypy", "mypy", "mypy" if named else f"mypy {sources}", f"--python-executable {_PYTHON}"
        ),
        Linter("pyright", "pyright", "pyright", f"--pythonpath {_PYTHON}"),
        Linter("ty", "ty", "ty check", "--python .venv"),
    ]

    def is_set_up(linter: Linter) -> bool:
        """Settings alone may be left over from a tool that has been replaced."""
        if linter.task == "ruff-format":
            return bool(re.search(r"\bruff[ -]format\b", ci_text))
        package = linter.package
        # A hook or a CI step brings the tool itself, and many tools need no settings.
        if re.search(_BEFORE_COMMAND + package + _AFTER_COMMAND, ci_text, re.MULTILINE):
            return True
        is_named = bool(re.search(rf"\b{package}\b", ci_text))
        is_declared = any(each.has(package) for each in lists)
        if _is_configured(files, package):
            return is_named or is_declared or package in ("ruff", "mypy")
        return is_named and is_declared

    return [linter for linter in candidates if is_set_up(linter)]


def _is_configured(files: Files, package: str) -> bool:
    sections = [*files.pyproject("tool"), *files.ini("setup.cfg"), *files.ini("tox.ini")]
    return package in sections or bool(files.existing(*_CONFIG_FILES.get(package, ())))


def _mypy_settings(files: Files) -> dict[str, Any]:
    """From the first file that has any, as mypy takes them."""
    own = [table(files.ini(name), "mypy") for name in _CONFIG_FILES["mypy"]]
    shared = [files.pyproject("tool", "mypy"), table(files.ini("setup.cfg"), "mypy")]
    return next(filter(None, own + shared), {})


def _sources(files: Files) -> list[str]:
    """The project's own packages or, if it has none, the files and folders with its code."""
    for pattern in (r"src/.*\.py", r"[^/]+/__init__\.py", r".*\.py"):
        tops = {path.partition("/")[0] for path in files.matching(pattern)}
        own = [top for top in tops if not re.fullmatch(rf"({_NOT_SOURCE})(\.py)?|[.-].*", top)]
        if own:
            return sorted(own)
    return ["."]
