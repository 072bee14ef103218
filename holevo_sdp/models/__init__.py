"""What the user has, checked once and immutable."""
