"""What `sluice doctor` says of sessions."""

from sluice.errors import SluiceError
from sluice.git.repository import Repository
from sluice.sessions import ledger


def problems(repo: Repository) -> list[SluiceError]:
    try:
        with ledger.reading(repo) as book:
            book.verify()
    except ledger.UNREADABLE as error:
        return [SluiceError("ledger-damaged", f"{ledger.path(repo)}: {error}")]
    return []
