"""Reads what a client sends a hook, from a pipe that may be endless or never close."""

import os
import select
import time

from sluice.frontends.agents.clients.payload import bad_payload

MAX_BYTES = 32 * 1024 * 1024
_TIMEOUT_SECS = 1.5


def read() -> bytes:
    chunks, size, deadline = [], 0, time.monotonic() + _TIMEOUT_SECS
    while not os.isatty(0) and (left := deadline - time.monotonic()) > 0:
        if not select.select([0], [], [], left)[0] or not (chunk := os.read(0, 1 << 16)):
            break
        size += len(chunk)
        if size <= MAX_BYTES:  # the rest is drained, to spare the client a broken pipe
            chunks.append(chunk)
    if size > MAX_BYTES:
        raise bad_payload("is larger than 32 MiB")
    return b"".join(chunks)
