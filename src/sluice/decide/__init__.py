"""Decides what to land, blame, learn, start and cancel. Pure: facts in, actions out."""
