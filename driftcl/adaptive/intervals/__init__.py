"""Say how far a target may fall from its forecast."""
