"""What formats 1 and 2 held of raw rows. Format 1 had no nested features, dates or sentinels."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.state.migrations._flat import State, each, named, optional, under

NUMBER, LEVEL, SENTINEL, CALENDAR = range(4)
STATISTICS = (
    "lower_bound upper_bound is_never_zero count seen first_row mean variance low high recent_low "
    "recent_high outliers trial_end is_continuous"
).split()


def features(old: State) -> State:
    keys, levels = list(old["names"]), list(old["levels"])
    kinds = np.array([NUMBER if level is None else LEVEL for level in levels], np.uint8)
    for index, path in old.get("paths", ()):
        keys[index - 1] = list(path)
    for index, level in old.get("cells", ()):
        kinds[index - 1], levels[index - 1] = CALENDAR, level
    for index, number, value in old.get("flags", ()):
        keys[index - 1], kinds[index - 1], levels[index - 1] = number, SENTINEL, value
    flat = named("keys kinds levels declared", [keys, kinds, levels, old.get("declared", [])])
    if old.get("sightings") is not None:
        flat |= optional("seen_once", named("fingerprints next_way", old["sightings"]))
    return under("features", flat)


def first_rows(rows: list[Any] | None) -> State:
    items = [
        {"size": len(indices), "indices": indices, "values": values}
        | {"target": float(target), "weight": float(weight), "task": task}
        for indices, values, target, weight, task in rows or ()
    ]
    return {"is_warm": rows is None, **each("first_rows", items, ["task"])}


def preprocessor(old: State) -> State:
    statistics = old["features"]
    codes = old.get("codes", {"flags": [], "suspects": []})
    return {
        "statistics/fields": STATISTICS,
        # A feature that had had no value could have NaN for its bounds.
        "statistics/table": np.where(np.isnan(statistics["records"]), 0.0, statistics["records"]),
        "statistics/rows": statistics["rows"],
        "statistics/first_square": statistics["young_square"],
        "dense": old["block"],
        "scales": old["spreads"].ravel(),
        "moment_fields": ["counts", "recent_means", "means", "variances"],
        "moments": old["moments"],
        "sentinels/found": codes["flags"],
        "sentinels/candidates": codes["suspects"],
    }


def outlier_filter(old: list[Any]) -> State:
    sizes, outliers = old[:3], old[3]
    last, previous = [*outliers, [0.0, 0.0], [0.0, 0.0]][:2]
    names = "rows largest typical last_error last_row previous_error previous_row"
    return named(names, list(map(float, [*sizes, *last, *previous])))


def delay_estimator(old: State) -> State:
    delay, clock, backlog, n_ages, prompt_run = old["counts"]
    return {
        # The backlog then counted only the predictions before the first label.
        **named("delay clock backlog prompt_run", [delay, clock, max(backlog, delay), prompt_run]),
        "is_known": clock > 0,
        "asks_once": False,
        **named("last_key last_time learnt_key", old["last"]),
        "notes": old["notes"],
        "ages/bins": old["ages"],
        "ages/count": n_ages,
    }
