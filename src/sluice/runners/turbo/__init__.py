"""The runner for Turborepo. `runner.py` implements the protocol."""
