"""Say when the world has changed, and how."""
