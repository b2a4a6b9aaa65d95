"""What the results prove: who lands, who is blamed, and which runs would settle it."""
