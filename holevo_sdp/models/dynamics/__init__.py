"""Hamiltonians, jumps and rates, and the linear maps that they generate."""
