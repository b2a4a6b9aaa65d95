"""Tells this clone's submissions from those of the other hosts on a shared queue."""

from sluice import host
from sluice.git.repository import Repository
from sluice.store.records import Submission


def of(repo: Repository) -> str:
    return host.name()


def is_ours(repo: Repository, submission: Submission) -> bool:
    return submission.host == host.name()
