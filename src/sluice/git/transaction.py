"""A compare-and-swap of one ref, held open between locking it and moving it."""

import contextlib
import os
import select
import time
from collections.abc import Iterator
from subprocess import Popen

from sluice.git.intent import Intent
from sluice.git.process import GitError, finish, start

HOOK_TIMEOUT = 120
_BYPASS_GUARD = {"SLUICE_UNPROTECTED": "1"}  # the hook of `sluice protect`


class Declined(GitError):
    """Git exited with an error, and was not killed, so it has left no lock."""


@contextlib.contextmanager
def prepared(cwd: str, intent: Intent) -> Iterator[None]:
    """While the block runs, the ref is locked at its old value, and hooks have approved the move.

    It moves unless the block raises. If this process dies, git reads end-of-file and unlocks it.
    """
    command = ("-c", intent.mark, "update-ref", "-m", "sluice: land", "--stdin", "-z")
    request = f"start\0update {intent.ref}\0{intent.new}\0{intent.old}\0prepare\0"
    with start(cwd, *command, env=_BYPASS_GUARD, detached=True) as process:
        _prepare(process, os.fsencode(request))
        try:
            yield
        except BaseException:
            finish(process, b"", HOOK_TIMEOUT)
            raise
        _, errors = finish(process, b"commit\0", HOOK_TIMEOUT) or (b"", b"a hook did not finish")
        if process.returncode:
            raise _failure(process, errors)


def _prepare(process: Popen[bytes], request: bytes) -> None:
    assert process.stdin
    assert process.stdout
    assert process.stderr
    out, err = process.stdout.fileno(), process.stderr.fileno()
    received, pipes = {out: b"", err: b""}, select.poll()
    for pipe in received:
        pipes.register(pipe, select.POLLIN)
    with contextlib.suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), request)
    deadline = time.monotonic() + HOOK_TIMEOUT
    while (left := deadline - time.monotonic()) > 0:
        for pipe, _ in pipes.poll(left * 1000):
            chunk = os.read(pipe, 65536)
            received[pipe] = (received[pipe] + chunk)[-65536:]
            if received[out].endswith(b"prepare: ok\n"):
                return
            if not chunk and pipe == out:
                _, rest = finish(process, b"", 5) or (b"", b"")
                raise _failure(process, received[err] + rest)
            if not chunk:
                pipes.unregister(pipe)
    finish(process, b"", 0)
    raise _failure(process, b"the reference-transaction hook gave no answer in %ds" % HOOK_TIMEOUT)


def _failure(process: Popen[bytes], errors: bytes) -> GitError:
    kind = Declined if process.returncode > 0 else GitError
    return kind("update-ref", os.fsdecode(errors).strip() or f"exit {process.returncode}")
