"""Tells whether this process is inside an agent client's sandbox.

A driver started there would die with the agent's command, and could write neither the target nor
a checkout.
"""

import os

_VARIABLES = (
    "CODEX_SANDBOX",  # Codex on macOS
    "CODEX_SANDBOX_NETWORK_DISABLED",  # Codex, unless the network is allowed
    "SANDBOX_RUNTIME",  # Claude Code
)
_GEMINI = ("GEMINI_CLI", "GEMINI_SESSION_ID")  # its SANDBOX is too common a name to trust


def inside(common_dir: str) -> bool:
    if os.environ.get("SANDBOX") and any(map(os.environ.get, _GEMINI)):
        return True
    # Codex on Linux with the network allowed sets no variable, but still keeps `.git` read-only.
    return any(map(os.environ.get, _VARIABLES)) or not os.access(common_dir, os.W_OK)
