"""A round for each queue: merge its front, gather facts, decide, and carry out the actions."""
