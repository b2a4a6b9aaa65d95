"""The driver: it gathers facts and carries out the core's actions."""
