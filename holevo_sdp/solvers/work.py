"""Work is counted in floating-point operations, so that no choice depends on the speed of the machine.

A pass over memory and a call from Python count as the operations that a matrix product would do meanwhile.
"""

# One call of numpy on a small array.
CALL = 1e5

# What one core does in a second. It only turns a count into words for the user, and a promise to the user into a count.
PER_SECOND = 5e10

# An iteration that has not converged stops after this much, which is about twenty minutes.
MOST_WORK = 1200 * PER_SECOND
