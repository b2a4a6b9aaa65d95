"""The ways in and out besides the command line: agents' hooks, and the board."""
