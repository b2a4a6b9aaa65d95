"""What the queries need of an engine, and how records become rows."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Self, cast

from sluice.model.codec import Record, decode
from sluice.model.errors import SluiceError


class Unavailable(SluiceError):
    """The database's server cannot be reached, or has dropped the connection."""


OUTAGES = (Unavailable, sqlite3.OperationalError)
"""Faults of the store as a whole. No single run or queue is the cause."""


class Database:
    """One repository's tables. Queries are written with `?` for each parameter."""

    shared = False
    """Whether other hosts use it too."""
    worker = ""
    """This clone's id among them."""
    lease = 0.0
    """How long a host that falls silent keeps its runs and its lead."""
    version = 0
    """The schema's version. A view may read an older one, since only a writer upgrades it."""
    BEGIN_READING: str
    BEGIN_WRITING: str
    _in_transaction = False

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        raise NotImplementedError

    def has_table(self, name: str) -> bool:
        raise NotImplementedError

    def now(self) -> float:
        """The time by the clock that every user of the store shares."""
        raise NotImplementedError

    def wait(self, timeout: float) -> bool:
        """Wait until another process writes, and say whether one did since the last call."""
        raise NotImplementedError

    def news_descriptors(self) -> list[int]:
        """Files that become readable when another host writes."""
        return []

    def reserve_worker(self) -> None:
        """Refuse to be a second driver with this clone's id, as on a copy of a whole disk."""

    def take_lead(self) -> bool:
        """Become, or stay, the one driver that plays rounds on this store."""
        return True

    def give_up_lead(self) -> None:
        """Let another host's driver take it."""

    def close(self) -> None:
        raise NotImplementedError

    def create_schema(self) -> None:
        """Create whatever must exist before the tables can."""

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self.execute(sql, [_encode(value) for value in parameters])

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def fact(self, name: str) -> str | None:
        return cast(str | None, self.value("SELECT value FROM facts WHERE name = ?", name))

    def set_fact(self, name: str, value: str) -> None:
        sql = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = ?"
        self.rows(sql, name, value, value)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """All reads inside see one moment."""
        with self._transaction(self.BEGIN_READING):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Writers take turns, so what one reads inside stays true until it commits."""
        with self._transaction(self.BEGIN_WRITING):
            yield

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self._in_transaction = True
        try:
            self.execute(begin)
            yield
            self.execute("COMMIT")
        except BaseException:
            self._roll_back()
            raise
        finally:
            self._in_transaction = False

    def _roll_back(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class SqlTable(Generic[Record]):
    """Reads and writes one kind of record. `decoders` restore what SQL has no type for."""

    def __init__(
        self,
        name: str,
        record: type[Record],
        added: Mapping[str, int] | None = None,
        computed: Mapping[str, str] | None = None,
        **decoders: Callable[[Any], Any],
    ) -> None:
        """`added` gives the version that added a column. An older store has None for it.

        `computed` gives the SQL for each field that has no column.
        """
        self.name = name
        self._record = record
        self._versions = {field: (added or {}).get(field, 0) for field in record._fields}
        self._computed = computed or {}
        self._decoders = [(record._fields.index(f), each) for f, each in decoders.items()]

    def has(self, db: Database, column: str) -> bool:
        return self._versions[column] <= db.version

    def select(self, db: Database, clause: str = "", *parameters: object) -> list[Record]:
        records = []
        columns = ", ".join(
            self._computed.get(f, f'"{f}"') if self.has(db, f) else "NULL" for f in self._versions
        )
        for row in db.rows(f"SELECT {columns} FROM {self.name} {clause}", *parameters):
            values = list(row)
            for index, decoder in self._decoders:
                if values[index] is not None:
                    values[index] = decoder(values[index])
            records.append(self._record._make(values))
        return records

    def first(self, db: Database, clause: str, *parameters: object) -> Record | None:
        return next(iter(self.select(db, f"{clause} LIMIT 1", *parameters)), None)

    def insert(self, db: Database, record: Record, on_conflict: str = "") -> None:
        row = {f'"{f}"': value for f, value in record._asdict().items() if f not in self._computed}
        sql = f"INSERT INTO {self.name} ({', '.join(row)}) VALUES ({marks(row)}) {on_conflict}"
        db.rows(sql, *row.values())

    def update(self, db: Database, where: str, key: object, **changes: object) -> None:
        columns = ", ".join(f'"{field}" = ?' for field in changes)
        db.rows(f"UPDATE {self.name} SET {columns} WHERE {where}", *changes.values(), key)


def marks(values: Collection[object]) -> str:
    """Placeholders for `IN (...)`. PostgreSQL refuses an empty list, and NULL matches nothing."""
    return ", ".join("?" * len(values)) or "NULL"


def json_tuple(text: str) -> tuple[Any, ...]:
    return tuple(json.loads(text))


def json_record(record: type[Record]) -> Callable[[str], Record]:
    return lambda text: decode(record, json.loads(text))


def _encode(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, str) and not (value.isascii() and "\0" not in value):
        # Neither engine stores bytes that are not UTF-8, nor PostgreSQL a NUL.
        return value.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    if isinstance(value, tuple | list | dict):
        return json.dumps(value._asdict() if hasattr(value, "_asdict") else value)
    return value
