"""The queue's record, on SQLite or PostgreSQL."""
