"""Takes uploads: spools and checks a file, then hands its batches over."""
