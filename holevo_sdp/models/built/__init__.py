"""States that are built from an equation, or from other states."""
