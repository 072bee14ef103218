"""The public bounds."""
