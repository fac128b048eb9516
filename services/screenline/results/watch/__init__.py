"""Watches live models: drift, performance on the outcomes that districts send, and shadow models."""
