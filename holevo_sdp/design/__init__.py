"""The best way to run an experiment."""
