"""Designing and rehearsing an experiment."""
