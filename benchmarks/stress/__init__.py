"""Seeded hard models. A check takes a seed, and returns the widest gap and what is wrong."""
