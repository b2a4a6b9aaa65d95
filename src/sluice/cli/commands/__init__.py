"""One module for each command. It parses its arguments, calls one function and prints."""
