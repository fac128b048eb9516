"""Runs a paper's own protocol on a labelled file, and sets our figures beside the paper's."""
