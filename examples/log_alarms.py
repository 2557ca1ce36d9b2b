"""Log what changes in a stream of sales: a price effect, a sensor, and then one shop."""

import logging
import sys

import numpy as np

import driftcl

log = logging.getLogger("sales")
log.addHandler(logging.StreamHandler(sys.stdout))

rng, model = np.random.default_rng(0), driftcl.AdaptiveRegressor()
for row in range(12_000):
    shop = ("north", "south", "east")[row % 3]
    x = {"price": rng.uniform(8, 12), "temperature": rng.normal(15, 5), "staff": rng.integers(2, 6)}
    elasticity = -4 if row < 3000 else -7
    y = 100 + elasticity * (x["price"] - 10) + 0.2 * x["temperature"] + rng.normal(0, 3)
    if row >= 6000 and rng.random() < 0.4:
        x["temperature"] = None
    if row >= 9000 and shop == "south":
        y -= 10
    model.learn_one(x, y, task=shop)
    if model.drift_detected:
        log.warning("%s", model.alarms[-1])
