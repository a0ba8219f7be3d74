"""Training that knows no task's details."""
