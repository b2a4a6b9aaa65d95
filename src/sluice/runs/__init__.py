"""Executes checks: the supervisor, its notes, pooled checkouts and the host's slots."""
