"""Finds a project's checks, and writes a first policy for them."""
