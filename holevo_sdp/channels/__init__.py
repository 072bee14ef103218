"""Processes that depend on parameters."""
