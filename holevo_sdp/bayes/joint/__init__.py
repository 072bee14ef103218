"""Over a prior of several parameters.

Every prior is made a product of independent `axes` by a change of variables (`prior`). Integrals are sums over a `grid`
of Gauss nodes, and a `study` holds what the user asked. `models` has the local models at the nodes, which it takes from
an `interpolation` where it can. `averages` integrates those, and `biased` and `biased_holevo` minimise over the
functions of a `trial_space`. One parameter with one wanted quantity goes to the adaptive mesh of the package above.
"""
