"""Types and pure functions that every other package may use. Nothing here does any I/O."""
