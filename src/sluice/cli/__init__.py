"""The command line. It connects the other packages, and prints."""
