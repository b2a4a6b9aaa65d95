"""The runner for moon. `runner.py` implements the protocol."""
