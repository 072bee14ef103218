"""The Nagaoka-Hayashi bound.

`certificate` states the programme and turns any guess into a bracket; read it first. `structured` chooses between two
methods that supply guesses, `interior_point` and `first_order`. `programme` gets its guess from Clarabel or SCS.
"""
