"""The process that serves a repository's queues, and this host's part in their runs."""
