"""Estimates from counts, and simulated experiments."""
