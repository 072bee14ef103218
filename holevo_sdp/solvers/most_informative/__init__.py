"""The most informative bound: a search over measurements, and two ways to prove that none is better."""
