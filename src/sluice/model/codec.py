"""Turns stored JSON back into records, whichever version of sluice wrote it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar, cast

Record = TypeVar("Record", bound=NamedTuple)


def decode(record: type[Record], fields: Mapping[str, Any]) -> Record:
    """Unknown fields are ignored. Raises TypeError if a field with no default is missing."""
    known = {name: _frozen(value) for name, value in fields.items() if name in record._fields}
    return cast(Record, cast(Any, record)(**known))


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
