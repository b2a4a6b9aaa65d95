"""The runner for Nx. `runner.py` implements the protocol."""
