"""Processes, locks, files and the machine. Nothing here knows of git or of the queue."""
