"""A file of the user's that `sluice setup` edits, keeping all that it has no business with."""

import os
import shlex
import tempfile
from typing import NoReturn

from sluice.model.errors import SluiceError

_BOM = "\ufeff"
_MOST_BYTES = 4 * 1024 * 1024


class SettingsFile:
    """Edit `text`, which has no byte order mark, or set `doomed`. Then save."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.doomed = False
        try:
            with open(path, "rb") as file:
                content = file.read(_MOST_BYTES + 1)
            if len(content) > _MOST_BYTES:
                self.refuse("is larger than 4 MiB")
            found = content.decode()
        except FileNotFoundError:
            found = ""
        except UnicodeDecodeError:
            self.refuse("is not UTF-8")
        self._bom = _BOM if found.startswith(_BOM) else ""
        self._crlf = "\r\n" in found and "\n" not in found.replace("\r\n", "")
        found = found.removeprefix(_BOM)
        self.text = self._found = found.replace("\r\n", "\n") if self._crlf else found

    def refuse(self, problem: str) -> NoReturn:
        message = f"{self.path} {problem}. Nothing was changed; mend it and try again"
        raise SluiceError("bad-client-settings", message, [f"$EDITOR {shlex.quote(self.path)}"])

    def save(self) -> bool:
        """Whether anything changed."""
        if self.doomed and os.path.lexists(self.path):
            os.unlink(self.path)
            return True
        if self.text == self._found:
            return False
        real = os.path.realpath(self.path)  # dotfiles are often links into a repository
        os.makedirs(os.path.dirname(real), exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=os.path.dirname(real), prefix=".sluice-")
        try:
            newline = "\r\n" if self._crlf else "\n"
            with open(handle, "w", encoding="utf-8", newline=newline) as file:
                file.write(self._bom + self.text)
                file.flush()
                os.fsync(handle)
            if os.path.exists(real):
                os.chmod(draft, os.stat(real).st_mode)
            os.replace(draft, real)
        except BaseException:
            os.unlink(draft)
            raise
        return True
