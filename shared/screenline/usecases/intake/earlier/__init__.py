"""What an upload has to do with earlier ones."""
