"""Under the policy from `init`, the real pip, uv and Poetry give a fresh clone's verdicts."""

import functools
import http.server
import threading

import pytest

from tests.project import POLICY

# A build backend small enough to need nothing installed. Like many, it writes into the tree.
BACKEND = r"""
import os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/{(name := 'thing-1-py3-none-any.whl')}", "w") as wheel:
        open("src/made_by_build.py", "w").close()
        wheel.writestr("thing.pth", os.path.abspath("src"))
        head = "Metadata-Version: 2.1\nName: thing\nVersion: 1\nProvides-Extra: tests\n"
        wheel.writestr("thing-1.dist-info/METADATA", head)
        wheel.writestr("thing-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("thing-1.dist-info/RECORD", "")
    return name

build_editable = build_wheel
"""
PYPROJECT = """
[build-system]
requires = ["other"]
build-backend = "backend"
backend-path = ["."]
[project]
name = "thing"
version = "1"
requires-python = ">=3.11"
dependencies = ["dep==1"]
optional-dependencies = {tests = ["pytest"]}
[tool.uv]
"""
# uv locks for every platform, and the wheels are only those of this one.
UV = """no-index = true\nenvironments = ["sys_platform != 'win32'"]\n"""
PACKAGE = {
    ".gitignore": ".venv",
    "backend.py": BACKEND,
    "src/thing.py": "",
    "tests/test_it.py": "import made_by_build, dep, thing\ndef test_it(): assert dep.VERSION == 1",
}
PASSED = {"setup": "passed", "test": "passed"}
SAVED = "the saved install is used"


def unittest_of(statement):
    return f"import unittest\nclass It(unittest.TestCase):\n    def test_it(self): {statement}\n"


@pytest.mark.usefixtures("offline")
def test_a_pip_package(adopted):
    adopted.init(PACKAGE | {"pyproject.toml": PYPROJECT})
    run = adopted.run({"notes": ""})
    assert (run.states, SAVED in run.text) == (PASSED, True)
    only_for_the_build = adopted.run({"src/thing.py": "import other"})
    assert "No module named 'other'" in only_for_the_build.text
    dropped = adopted.run({"pyproject.toml": PYPROJECT.replace('"dep==1"', "")})
    assert "No module named 'dep'" in dropped.text


@pytest.mark.usefixtures("offline")
def test_nested_requirements_and_unittest(adopted):
    files = {"requirements.txt": "-r lists/bäse.txt\r\n", "lists/bäse.txt": "dep\n"}
    answer = adopted.init(files | {"my tests/test_it.py": unittest_of("import dep")})
    assert answer["found"] == ["unittest"]
    run = adopted.run({"notes": ""})
    assert (run.states, SAVED in run.text) == (PASSED, True)
    added = {"requirements.txt": "-r new.txt\n", "new.txt": "other\n"}
    assert "No module named 'dep'" in adopted.run(added).text


@pytest.mark.usefixtures("offline")
def test_a_package_from_a_folder_is_built_from_its_source(adopted):
    backend = BACKEND.replace('open("src/made_by_build.py", "w").close()', "pass").replace(
        '"thing.pth", os.path.abspath("src")', '"thing.py", f"HAS = {os.path.exists(\'src\')}"'
    )
    files = {"requirements.txt": "", "test_it.py": unittest_of("import thing; assert thing.HAS")}
    adopted.init(files, "--no-trial")
    # Named so that `install` sees it, and the build succeeds without the source.
    settings = PYPROJECT.replace('"backend"', '"setup"')
    folder = {"lib/pyproject.toml": settings, "lib/setup.py": backend, "lib/src/code.py": ""}
    assert adopted.run(folder | {"requirements.txt": "./lib\n"}).states == PASSED


@pytest.mark.usefixtures("offline")
def test_a_uv_package(adopted):
    adopted.project.write(PACKAGE | {"pyproject.toml": PYPROJECT + UV})
    adopted.shell("uv lock")
    adopted.init({})
    run = adopted.run({"notes": ""})
    assert (run.states, SAVED in run.text) == (PASSED, True)
    changed = {"pyproject.toml": PYPROJECT.replace("dep==1", "dep==2") + UV}
    out_of_step = adopted.run(changed)
    assert (out_of_step.states, "--locked" in out_of_step.text) == ({"setup": "failed"}, True)
    adopted.project.write(changed)
    adopted.shell("uv lock")
    assert "assert 2 == 1" in adopted.run({}).text


@pytest.mark.usefixtures("offline")
def test_uv_falls_back_on_an_installed_python(adopted):
    adopted.project.write(PACKAGE | {"pyproject.toml": PYPROJECT + UV})
    adopted.shell("uv lock")
    answer = adopted.init({".python-version": "pypy@3.99\n"})
    assert [f["action"] for f in answer["trial"]["failures"]] == ["other-installer"]


@pytest.mark.usefixtures("offline")
def test_a_linter_that_cannot_be_installed_does_not_hold_up_the_tests(adopted):
    files = {"pyproject.toml": f"{PYPROJECT}{UV}[tool.mypy]"}
    answer = adopted.init(PACKAGE | files)
    assert (answer["left_out"], answer["trial"]["passed"]) == (["mypy"], ["test"])


@pytest.fixture
def index(wheels):
    """Poetry reads a page of links, and not a folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=wheels)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        (wheels / "links.html").write_text(
            "".join(f'<a href="{w.name}">{w.name}</a>' for w in wheels.glob("*.whl"))
        )
        yield f"http://127.0.0.1:{server.server_port}/links.html"
        server.shutdown()


def test_a_poetry_project(adopted, index):
    settings = f"""
[tool.poetry]
package-mode = false
source = [{{name = "here", url = "{index}"}}]
dependencies = {{python = "^3.11"}}
group.test = {{optional = true, dependencies = {{dep = "^1"}}}}
"""
    test = unittest_of("import dep; assert dep.VERSION == 1")
    adopted.project.write({"pyproject.toml": settings, "test_it.py": test})
    adopted.shell("POETRY_VIRTUALENVS_CREATE=false poetry lock")
    adopted.init({})
    out_of_step = adopted.run({"pyproject.toml": settings.replace('"^1"', '"^2"')})
    assert out_of_step.states == {"setup": "failed"}
    assert "poetry lock" in out_of_step.text


MANAGE = """
import os, sys
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
execute_from_command_line(sys.argv)
"""
DJANGO_SETTINGS = """
SECRET_KEY = "test"
INSTALLED_APPS = ["django.contrib.staticfiles"]
STATIC_URL, STATIC_ROOT, STATICFILES_DIRS = "/static/", "collected", ["shop/static"]
STORAGES = {
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}
}
"""


@pytest.mark.usefixtures("offline")
def test_a_django_site_in_a_folder(adopted):
    test = unittest_of("from django.templatetags.static import static; static('a.css')")
    site = {"manage.py": MANAGE, "shop/settings.py": DJANGO_SETTINGS, "shop/tests.py": test}
    site |= {"shop/__init__.py": "", "shop/static/a.css": ""}
    files = {f"the site/{name}": text for name, text in site.items()}
    assert adopted.init(files | {"requirements.txt": "django\n"})["found"] == ["django"]
    assert adopted.run({"the site/shop/static/a.css": None}).states["test"] == "failed"


@pytest.mark.usefixtures("offline")
def test_a_linter_changes_no_file_and_fails_a_branch(adopted):
    settings = (
        '[project]\nname = "app"\nversion = "1"\n[tool.ruff]\nfix = true\nlint.select = ["F"]'
    )
    files = {"pyproject.toml": settings, "requirements.txt": "dep"}
    answer = adopted.init(files | {"test_it.py": unittest_of("pass")})
    run = adopted.run({"app.py": "import os\n"})
    assert (run.states["ruff"], "F401" in run.text) == ("failed", True)
    # A linter's plugin may import the project's packages.
    (adopted.project.path / POLICY).write_text(
        answer["policy"].replace("-m ruff check --no-fix", "-c 'import dep'")
    )
    assert adopted.run({"notes": ""}).states["ruff"] == "passed"
    adopted.shell(f"git checkout {POLICY}")
    undeclared = adopted.run({"test_it.py": unittest_of("__import__('ruff')")})
    assert "No module named 'ruff'" in undeclared.text


@pytest.mark.usefixtures("offline")
def test_tests_are_tried_without_what_a_left_out_linter_brought(project):
    settings = '[project]\nname = "app"\nversion = "1"\n[tool.ruff]\nlint.select = ["F"]\n'
    groups = '[dependency-groups]\nlint = ["ruff", "dep"]\n[tool.uv]\n'
    test = unittest_of("import dep")
    project.commit({"pyproject.toml": settings + groups + UV, "test_it.py": test})
    trial = project.json("init")["trial"]
    assert [failure["action"] for failure in trial["failures"]] == ["left-out", "kept"]
    assert "No module named 'dep'" in trial["failures"][1]["tail"]
