"""Decides what to land, blame, start and cancel. Pure: facts in, actions out."""
