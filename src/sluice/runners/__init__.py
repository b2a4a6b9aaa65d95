"""Task runners. `protocol.py` says how to add one."""
