"""Bounds over a grid."""
