"""Rows and late labels that the tests of a service share."""

import numpy as np

import driftcl
from tests.helpers import state


def flights(n, seed=0):
    """(row, label) for each of n flights."""
    random = np.random.default_rng(seed)
    for i, (a, b, noise) in enumerate(random.normal(size=(n, 3)).tolist()):
        time = np.datetime64("2024-01-01T00:00") + 37 * i
        row = {"n": i, "a": a, "b": b, "carrier": "xyz"[i % 3], "time": str(time)}
        yield row, {"n": i, "y": 2 * a - b + (i % 3) + 0.3 * noise}


def messages(n, delay=7):
    """Rows and labels in the order in which they come."""
    rows, labels = zip(*flights(n), strict=True)
    found = []
    for i, row in enumerate(rows):
        found += [row, labels[i - delay]] if i >= delay else [row]
    return found


def send(service, lines):
    return [(service.learn if "y" in line else service.predict)(line) for line in lines]


def saved(path):
    return state(driftcl.load(path))
