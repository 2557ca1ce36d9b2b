"""Set each store's stock from a quantile of its demand, and compare with a flat safety margin."""

import datetime

import numpy as np

import driftcl

PROFIT, WASTE = 9.0, 1.0  # lost on each unit that is short, and on each that is left over
# The newsvendor's rule: stock up to where one more unit is as likely to pay as not.
SERVICE = PROFIT / (PROFIT + WASTE)

rng = np.random.default_rng(0)
sizes = {f"store {number}": size for number, size in enumerate(np.geomspace(5, 500, 30), 1)}
model, shortfalls = driftcl.AdaptiveRegressor(), []
costs, served = {"quantile": 0.0, "flat margin": 0.0}, {"quantile": [], "flat margin": []}

for day in range(300):
    date = datetime.date(2025, 1, 1) + datetime.timedelta(day)
    rows = {store: {"date": date, "promotion": rng.random() < 0.15} for store in sizes}
    margin = np.quantile(shortfalls[-1000:] or [0], SERVICE)
    sales = {}
    for store, x in rows.items():  # all orders go out in the morning
        forecast = model.predict_one(x, task=store)
        quantile = model.predict_quantile_one(x, SERVICE, task=store)
        mean = sizes[store] * (1.4 if date.weekday() == 5 else 1) * (1 + 0.6 * x["promotion"])
        sales[store] = demand = rng.poisson(mean * rng.gamma(40, 1 / 40))
        shortfalls.append(demand - forecast)
        if day >= 60:
            for rule, level in [("quantile", quantile), ("flat margin", forecast + margin)]:
                stock = round(level)
                costs[rule] += PROFIT * max(demand - stock, 0) + WASTE * max(stock - demand, 0)
                served[rule].append(demand <= stock)
    for store, x in rows.items():  # and the sales are known in the evening
        model.learn_one(x, sales[store], task=store)

for rule, cost in costs.items():
    by_store = np.reshape(served[rule], (-1, len(sizes))).mean(axis=0)
    print(
        f"{rule}: cost {cost:,.0f}; in stock on {by_store[0]:.0%} of days in the smallest store, "
        f"and {by_store[-1]:.0%} in the largest"
    )
tomorrow = {"date": date + datetime.timedelta(1), "promotion": False}
for store in ("store 1", "store 15", "store 30"):
    print(f"Tomorrow, {store} stocks {model.predict_quantile_one(tomorrow, SERVICE, store):.0f}")
