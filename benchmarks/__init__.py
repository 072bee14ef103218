"""Timings beside QuanEstimation and beside the linear algebra that each job needs."""
