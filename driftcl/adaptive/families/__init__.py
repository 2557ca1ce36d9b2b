"""Losses and links: all that differs between regression and classification."""
