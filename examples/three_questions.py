"""Ask one model about now, about one month, and about the whole year."""

import driftcl
from driftcl import streams

model = driftcl.AdaptiveRegressor()
for x, minutes, keywords in streams.FlightTimes(every="month").with_tasks():
    model.learn_one(x, minutes, **keywords)

to_los_angeles = {"distance": 2475, "west": 2450, "south": 460, "hour": 9, "from_jfk": 1}
for question, task in [("Now", None), ("In July", 7), ("All year", driftcl.SHARED)]:
    print(f"{question}: {model.predict_one(to_los_angeles, task=task):.0f} minutes")
print(f"\n{model.debug_one(to_los_angeles, task=7)}")
