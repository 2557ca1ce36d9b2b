"""Gradient-boosted trees that are regrown, one at a time, from a bounded store of rows."""
