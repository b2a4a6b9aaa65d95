"""What the results prove: who lands, who is turned away, and which runs would tell."""
