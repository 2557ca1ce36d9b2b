"""Stop in the middle of a stream, and go on as if nothing had happened."""

import tempfile
from pathlib import Path

import driftcl
from driftcl import streams

rows = list(streams.FlightTimes().take(2000))
model = driftcl.AdaptiveRegressor()
for x, y in rows[:1000]:
    model.learn_one(x, y)

with tempfile.TemporaryDirectory() as folder:
    driftcl.save(model, Path(folder, "flights.driftcl"))
    resumed = driftcl.load(Path(folder, "flights.driftcl"))

for x, y in rows[1000:]:
    model.learn_one(x, y)
    resumed.learn_one(x, y)
print("Identical:", resumed.coefficients() == model.coefficients())
