"""Names for what a pass belongs to."""

import hashlib


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def task_key(combination_key: str, task: str) -> str:
    return digest(combination_key, task)
