"""Corrections to a base forecast, each with a memory of its own length."""
