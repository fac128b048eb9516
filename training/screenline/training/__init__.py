"""Fits, evaluates and documents models. Needs the `train` extra."""
