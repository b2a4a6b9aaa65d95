"""The runner for Nx."""
