"""The board in a browser. Pages are drawn here; the script in them only keeps them fresh."""
