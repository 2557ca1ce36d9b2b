"""The intervals, the drift detectors and the alarms of format 2."""

from __future__ import annotations

from typing import Any

from driftcl.state.migrations._flat import State, delayed, each, named, optional, under

HISTORY_FIELDS = (
    "rows slow medium fast last_error last_target target_mean target_deviation log_width".split()
)
TEST_FIELDS = (
    "rise fall mean age last_sum bet tempering band variance dispersion lagged blocks new_variance "
    "new_dispersion new_lagged new_blocks"
).split()


def flatten(old: State, has_classes: bool) -> State:
    centres, factors = old["row"]
    alarms = [named("row task kind features direction label", alarm) for alarm in old["alarms"]]
    return {
        **{"size": len(centres), "n_outputs": old["outputs"]},
        **named("next_size next_row", old["due"]),
        **{"centres": centres.ravel(), "factors": factors.ravel()},
        **({} if has_classes else under("intervals", _intervals(old["intervals"]))),
        **under("drift", _drift(old["sentry"], has_classes)),
        **each("alarms", alarms, ["task", "kind", "features", "label"]),
    }


def of_task(old: list[Any] | None) -> State:
    if old is None:
        return {}
    detector, history = old
    flat = named("detector/n_outputs detector/size", detector["weights"].shape)
    flat |= under("detector", _detector(detector))
    return optional("monitor", flat if history is None else flat | delayed("history", history))


def _intervals(old: State) -> State:
    sample, rows, random = old["sample"]
    return {
        "history_fields": HISTORY_FIELDS,
        **under("tasks", _error_model(*old["spreads"][0])),
        **under("present", _error_model(*old["spreads"][1])),
        **{"sample": sample.ravel(), "rows": rows, "random": random},
        **{"least": old["least"], "new_task_rows": old["newcomers"]},
        **named("least_positive n_positive", old["positive"]),
    }


def _error_model(scale: Any, tracker: Any, history: Any) -> State:
    quantiles, below, integrals, rows, pending = tracker
    return {
        **delayed("scale", scale),
        **delayed("tracker/quantiles", quantiles),
        **{"tracker/below": below.ravel(), "tracker/integrals": integrals.ravel()},
        **{"tracker/rows": rows, "tracker/pending": pending},
        **delayed("history", history),
    }


def _cusums(key: str, old: list[Any]) -> State:
    sums, squares, tests = old
    return under(key, {"sums": sums, "squares": squares, "tests": tests.reshape(*sums.shape, -1)})


def _detector(old: State) -> State:
    flat = {
        "weights": old["weights"],
        **_cusums("effects", old["gauges"][0]),
        **_cusums("noise", old["gauges"][1]),
        **named("rows age pending generation evidence unit mean_size mean_square", old["numbers"]),
    }
    if old["case"] is None:
        return flat
    window = named("rows evidence values residuals", old["case"])
    widths = {"size": window["values"].shape[1], "n_outputs": window["residuals"].shape[1]}
    return flat | optional("window", window | widths)


def _drift(old: State, has_classes: bool) -> State:
    tests, surges, evidence = old["inputs"]
    flat = {
        "test_fields": TEST_FIELDS,
        **named("target_mean target_deviation nonlinear_size", old["target"]),
        **under("stream", _detector(old["stream"])),
        **_cusums("features/tests", tests),
        **{"features/surges": surges.ravel(), "features/evidence": evidence},
    }
    if not has_classes:
        slopes, moves, level = old["pulls"]
        values = [slopes.ravel(), moves.ravel(), level]
        return flat | under("compensation", named("slopes robust_moves level_excess", values))
    (records, *newest), (tests, _, evidence) = old["classes"], old["profiles"]
    return {
        **flat,
        **under(
            "new_classes", named("counts weights absences evidence newest", [*records.T, *newest])
        ),
        **_cusums("rare_classes/tests", tests),
        "rare_classes/evidence": evidence,
    }
