"""Reads and checks the files that users write: the policy and the host's settings."""
