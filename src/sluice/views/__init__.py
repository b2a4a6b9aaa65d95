"""Read-only accounts of the queue. Nothing here writes, locks or calls a runner."""
