"""Agent sessions: the ledger, the turn clock, the status box and the clients' hooks."""
