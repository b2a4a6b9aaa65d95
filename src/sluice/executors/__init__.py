"""Execute runs. The queue knows an executor only through `protocol.py`."""
