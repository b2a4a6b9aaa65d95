"""Makes .venv, also with the python3 of Debian and Ubuntu, which has no pip and no ensurepip."""

import importlib.util
import sys

from tests.tools.sources import TOOLS, conda, debian, downloads, run


def python_with_pip():
    """Tests make environments too, so lending pip to this Python would not be enough."""
    folder = TOOLS / "python"
    with downloads() as scratch:
        debian(scratch, "python3-pip-whl")
        [wheel] = scratch.glob("usr/share/python-wheels/pip-*.whl")
        installer = scratch / "installer"
        pip = sys.executable, wheel / "pip", "install", "--no-cache-dir"
        run(*pip, "--target", installer, "--constraint", "requirements-dev.txt", "py-rattler")
        sys.path.append(str(installer))
        conda(folder, f"python={sys.version_info.major}.{sys.version_info.minor}")
    return folder / "bin/python3"


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("sluice needs Python 3.11 or newer. Name one: `make test PYTHON=python3.13`.")
    python = sys.executable if importlib.util.find_spec("ensurepip") else python_with_pip()
    run(python, "-m", "venv", ".venv")
