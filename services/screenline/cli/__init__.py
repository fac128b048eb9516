"""The `screenline` command. Heavy imports sit inside each command, so that all start quickly."""
