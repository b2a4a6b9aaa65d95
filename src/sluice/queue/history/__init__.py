"""Compares a branch with its target's past: what landed, was reverted, removed or withdrawn."""
