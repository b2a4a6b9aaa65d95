"""Node.js projects."""
