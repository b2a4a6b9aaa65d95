"""The driver: it gathers facts and carries out the planner's actions."""
