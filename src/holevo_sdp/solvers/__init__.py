"""Arrays in, brackets out."""
