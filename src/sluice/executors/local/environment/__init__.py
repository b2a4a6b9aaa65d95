"""The environment of a check: little of the driver's, and nothing of the user's worktrees."""
