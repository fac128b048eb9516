"""Learns a Bayesian network around an outcome, or rebuilds one from published tables."""
