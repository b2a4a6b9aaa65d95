"""Holds a branch against its target's past: what landed, was reverted, removed or withdrawn."""
