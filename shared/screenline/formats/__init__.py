"""Reads the files that districts send as records, and writes results in the formats that they use."""
