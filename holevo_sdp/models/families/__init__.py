"""States given as functions of their parameters."""
