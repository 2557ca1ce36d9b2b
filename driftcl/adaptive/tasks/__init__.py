"""What holds for one task."""
