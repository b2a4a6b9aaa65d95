"""Which runs get the slots. A wrong choice here costs time, never a verdict."""
