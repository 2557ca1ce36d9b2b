"""A learner's saved state: its declared keys, their loader, and migrations. Nothing is public."""
