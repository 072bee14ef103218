"""The Holevo bound: one certificate, and two routes to it."""
