import os
import subprocess
import time

import psutil
import pytest

from sluice.system.process_tree import MARKER, ProcessTree


@pytest.mark.parametrize("error", [SystemError, OSError])
def test_a_process_that_psutil_cannot_read_stops_no_clean_up(tmp_path, monkeypatch, error):
    """psutil 7.2 raises these on macOS."""
    token, environ = os.urandom(8).hex(), psutil.Process.environ
    ours = subprocess.Popen(["sleep", "60"], env=os.environ | {MARKER: token})

    def unreadable(process):
        if process.pid != ours.pid:
            raise error
        return environ(process)

    with monkeypatch.context() as patch:
        patch.setattr(psutil.Process, "environ", unreadable)
        assert ProcessTree(token, str(tmp_path), time.time()).end()
    assert ours.wait(10) < 0
