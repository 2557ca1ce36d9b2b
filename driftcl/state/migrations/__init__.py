"""Carry the state of an earlier format over to the current one.

A migration is a function from plain data to plain data. It imports no model code, and it is frozen
once its target format is released: its numbers and names describe the formats, not today's models.
"""
