"""What people read about a model: its card, other libraries' views, and the blocks that reports share."""
