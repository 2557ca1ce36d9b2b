"""Losses and links, for a quantity and for classes."""
