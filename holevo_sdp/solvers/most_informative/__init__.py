"""The most informative bound: the least cost of any measurement on one copy.

Upper values are the costs of measurements (`povm`), which `search` finds by repeated `descent`, adding the
outcomes that `ascent` suggests. Lower values come from a dual point (`certificate`), whose constant `branch_and_bound`
proves. `structured` is the default route, and `programme` takes its lower values from Clarabel or SCS instead. `exact`
has the measurements that need no search.
"""
