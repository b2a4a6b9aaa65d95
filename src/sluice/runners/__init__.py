"""Task runners, each behind the protocol in `protocol.py`."""
