"""Walks graphs of tasks."""

from collections.abc import Callable, Iterable, Sequence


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
