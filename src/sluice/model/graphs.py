"""Walks graphs of tasks."""

from collections.abc import Callable, Iterable, Mapping, Sequence

SETUP = "setup"
"""The name for all that comes before a run's first task. It passes or fails as a task does."""


def closure(names: Iterable[str], needs: Callable[[str], Sequence[str]]) -> list[str]:
    """`names` and all that they need, however indirectly, each after its own needs."""
    order: list[str] = []
    entered: set[str] = set()
    pending = [(name, False) for name in names][::-1]
    while pending:  # no recursion: a chain of needs may be a thousand long
        name, needs_placed = pending.pop()
        if needs_placed:
            order.append(name)
        elif name not in entered:
            entered.add(name)
            pending.append((name, True))
            pending += [(need, False) for need in reversed(needs(name))]
    return order


def start_order(waits: Mapping[str, Sequence[str]], preferred: Iterable[str]) -> list[str]:
    """All of `waits`, the `preferred` first. What a task waits for is as urgent as it is."""
    names = (name for name in (*preferred, *waits) if name in waits)
    return closure(names, lambda name: [other for other in waits[name] if other in waits])
