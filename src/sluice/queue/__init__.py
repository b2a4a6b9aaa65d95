"""All that changes a queue: it loads facts, lets the core decide, and applies the actions."""
