"""The runner for Turborepo."""
