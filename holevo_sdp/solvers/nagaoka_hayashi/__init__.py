"""The Nagaoka-Hayashi bound: one certificate, two structured methods and the SDP in cvxpy."""
