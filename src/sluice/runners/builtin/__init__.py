"""The built-in runner: the policy's own tasks, or its one command."""
