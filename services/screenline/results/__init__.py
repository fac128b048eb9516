"""Gives results back: the API, the pages and the metrics."""
