"""Executes runs on this machine, each under a supervisor and in a checkout of its own."""
