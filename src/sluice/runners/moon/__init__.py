"""The runner for moon."""
