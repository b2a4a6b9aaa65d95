"""Brings a checkout to the state of a fresh clone in which `install` and `setup` have run."""
