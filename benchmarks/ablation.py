"""Take each part out of the adaptive and the boosted learners, and show how much their losses rise.

A part is taken out by other settings, or by resetting its state after every row. The folder is as
for late_labels.py. Without one, only the generated streams are used.
"""

from __future__ import annotations

import collections
import datetime
import functools
import math
import statistics
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import common
import numpy as np
from hard_streams import STREAMS, Stream
from late_labels import DELAY, LEAST_CHANCE, raw_rows
from real_streams import WARM_UP, kind_of, load

import driftcl
from driftcl._native.models import MAX_OVERFLOW_COLUMNS
from driftcl.adaptive import _params

REAL_ROWS, GENERATED_ROWS, QUICK_ROWS = 10_000, 6000, 1000
BREAK_ROWS, AHEAD_ROWS = 1000, 280
N_SEEDS = 3
# On these streams, one draw says little.
DRAWS = {"rare_claims": 5, "few_stored_claims": 4, "too_few_columns": 4}

# As in _native/linear/combiner.pxi and _native/boosted/residual_booster.pxi.
STACKED, BASE, FIRST_SINGLE = range(3)
WINDOW, SHORT_WINDOW, TO_SHARED, TO_EVEN_ODDS = range(4)

Reset = Callable[[Any], None]  # of a LinearModel or a BoostedModel, or of the engine that holds it


class Part(NamedTuple):
    """The streams that bear on it, a generated one first, and what takes it out."""

    streams: str
    resets: Sequence[Reset] = ()
    params: dict[str, Any] | None = None
    is_in_engine: bool = False


# Resets


def put(path: str, value: Any) -> Reset:
    """Set a number, or all the cells of a table, at a path of attributes."""
    *owners, name = path.split(".")

    def reset(model: Any) -> None:
        owner = functools.reduce(getattr, owners, model)
        if hasattr(found := getattr(owner, name), "array"):
            found.array[:] = value
        else:
            setattr(owner, name, value)

    return reset


def fix_mixture(combiner: Any, expert: int) -> None:
    weights = combiner.mixture.weights.flat
    weights[:] = 0.0
    weights[expert] = 1.0


def blends_on(expert: int) -> Reset:
    def reset(model: Any) -> None:
        fix_mixture(model.blend, expert)
        fix_mixture(model.task_blend, expert)

    return reset


def boosters(model: Any) -> list[Any]:
    return [booster for booster in (model.booster, model.local_booster) if booster is not None]


def booster_combiners(model: Any) -> list[Any]:
    return [combiner for booster in boosters(model) for combiner in booster.combiners]


def drop_correction(k: int) -> Reset:
    def reset(model: Any) -> None:
        for combiner in booster_combiners(model):
            covariance, shares = combiner.stacker.covariance.array, combiner.mixture.weights.flat
            combiner.stacker.weights.flat[k] = covariance[k] = covariance[:, k] = 0.0
            if k != TO_EVEN_ODDS:  # which is no expert on its own
                shares[FIRST_SINGLE + k] = 0.0
                shares /= shares.sum()

    return reset


def drop_booster_mixtures(model: Any) -> None:
    for combiner in booster_combiners(model):
        fix_mixture(combiner, STACKED)


def drop_boosted_biases(model: Any) -> None:
    for combiner in [model.blend, model.task_blend, *booster_combiners(model)]:
        combiner.bias.total_error = combiner.bias.shift = 0.0


def drop_gains(model: Any) -> None:
    model.reservoir.sampler.gains.array[:] = 0.0
    for booster in boosters(model):
        booster.window.sampler.gains.array[:] = booster.short_window.sampler.gains.array[:] = 0.0


def last_task(linear: Any) -> Any:
    return next(reversed(linear.tasks.table.entries.values()), None)


def drop_local_model(linear: Any) -> None:
    last_task(linear).local_scores.array[:] = 0.0


def copy_tables(source: Any, target: Any, paths: str) -> None:
    for path in paths.split():
        tables = (functools.reduce(getattr, path.split("."), owner) for owner in (target, source))
        np.copyto(*(table.array for table in tables))


def copy_first_ensemble(model: Any) -> None:
    """The second then adds the trees to the first one's corrections, and learns nothing itself."""
    first, second = model.linear.ensemble, model.ensemble
    copy_tables(first, second, "state.slopes state.levels pool.weights pool.mixture.weights")
    copy_tables(first.combiner, second.combiner, "stacker.weights mixture.weights")
    second.pool.mixture.size = first.pool.mixture.size


def copy_first_pooling(model: Any) -> None:
    if (task := last_task(model.linear)) is not None:
        stackers = "new.weights running.weights returning.weights"
        copy_tables(model.linear.pooling, model.pooling, stackers)
        copy_tables(task.pooled, task.boosted, "slopes levels")


# Settings


def without_trackers(*names: str) -> dict[str, Any]:
    kept = {name: found for name, found in _params.STREAM_TRACKERS.items() if name not in names}
    singles = tuple(name for name in _params.SINGLE_TRACKERS if name in kept)
    return {"stream_trackers": kept, "single_trackers": singles}


def without_task_tracker(name: str, heir: str) -> dict[str, Any]:
    """Its first weights go to the `heir`."""
    kept, weights = dict(_params.TASK_TRACKERS), np.array(_params.TASK_WEIGHTS, float)
    k = list(kept).index(name)
    weights[:, list(kept).index(heir)] += weights[:, k]
    del kept[name]
    return {"task_trackers": kept, "task_weights": np.delete(weights, k, axis=1).tolist()}


# The parts

DRIFT = """returning_concepts ramp target_jumps wandering_slopes many_slow_slopes classes_in_runs
    elec2 seoul_bike bike_hourly appliances beijing_pm25 room_occupancy gas_sensor"""
TASKS = """tasks_that_drift returning_tasks tasks_that_come_once one_level_by_task one_slope_by_task
    interleaved_tasks bike_hourly gas_sensor star_schools"""
CLASSES = "classes_in_runs a_late_third_class a_rare_third_class room_occupancy gas_sensor"
BREAKS = "a_product_flips a_product_moves moving_inputs classes_in_runs bike_hourly elec2"
CURVES = "tasks_on_a_curve level_on_a_curve a_product_moves bike_hourly flights_airtime"
LATE = "a_class_in_bursts batches_of_one_class classes_in_runs room_occupancy gas_sensor elec2"
HOLDOUT = "moving_inputs rare_claims a_product_moves bike_hourly"

ONE_SINGLE = {"single_trackers": _params.SINGLE_TRACKERS[:1]}
NO_BIAS = [put("ensemble.combiner.bias.total_error", 0), put("ensemble.combiner.bias.shift", 0)]
NO_STACKER = [put(f"ensemble.combiner.stacker.{table}", 0) for table in ("weights", "covariance")]
FIXED_POOLING = [put(f"pooling.{name}.covariance", 0) for name in ("new", "running", "returning")]
FIXED_BLENDS = [
    put(f"{blend}.stacker.{table}", value)
    for blend in ("blend", "task_blend")
    for table, value in [("weights", [0.5, 0, 0, 0]), ("covariance", 0)]
]
# With all of them taken, and by no category, none can be opened.
NO_OVERFLOW = [
    put("columns.overflow.size", MAX_OVERFLOW_COLUMNS),
    put("columns.overflow.owners", -1),
]
NO_EFFECTS = put("columns.effects", 0)
TASK_HEIRS = {
    "level": "recent slopes",
    "recent slopes": "all slopes",
    "all slopes": "recent slopes",
    "relevant slopes": "all slopes",
}
WEAK_TRACKERS = "slow slopes", "last error", "last 4 errors"
LATER_STAGES = {
    "Forecasts by horizon": Part(
        "a_week_for_each_shop bike_hourly seoul_bike", [put("horizon", None)], is_in_engine=True
    ),
    "Corrections by id": Part(
        "numbered_customers kc_house airlines", [put("ids.evidence", 0)], is_in_engine=True
    ),
}

ADAPTIVE = {
    "Stacker": Part(DRIFT, NO_STACKER),
    "Fixed-share mixture": Part(DRIFT, [lambda m: fix_mixture(m.ensemble.combiner, STACKED)]),
    "Concept pool": Part(DRIFT, [put("ensemble.pool.evidence", 0)]),
    "Single trackers but the first": Part(DRIFT, params=ONE_SINGLE),
    **{
        f"Tracker `{name}`": Part(DRIFT, params=without_trackers(name))
        for name in _params.STREAM_TRACKERS
    },
    "Anchors": Part(TASKS, [put("anchors.task_variance", 0)]),
    "Learning the pooling's weights": Part(TASKS, FIXED_POOLING),
    **{
        f"Task tracker `{name}`": Part(TASKS, params=without_task_tracker(name, TASK_HEIRS[name]))
        for name in _params.TASK_TRACKERS
    },
    "Local models": Part("tasks_of_unlike_size us_employment star_schools", [drop_local_model]),
    "Bias correction": Part("rare_claims", NO_BIAS),
    "Long-run noise variance": Part("rare_claims", [put("ensemble.combiner.noise.long_run", 0)]),
    "Target outlier filter": Part("outlying_targets rare_claims", [put("outlier_filter.rows", 0)]),
    "Rescaling as a feature grows": Part(
        "a_change_of_unit room_occupancy gas_sensor", [put("preprocessor.scales", 1e300)]
    ),
    "Class balancing": Part(CLASSES, [put("least_squares.class_information", 1e30)]),
    "Class replay": Part(CLASSES, [put("least_squares.replay.repeats", 0)]),
    "Learnt priors of levels": Part(
        "a_category_of_noise airlines covertype kc_house",
        [put("least_squares.priors.variances", 0)],
    ),
    **LATER_STAGES,
    "Together: `slow slopes` and both error trackers": Part(
        DRIFT, params=without_trackers(*WEAK_TRACKERS)
    ),
    "Together: all trackers but `medium slopes`": Part(
        DRIFT, params=without_trackers(*list(_params.STREAM_TRACKERS)[1:])
    ),
}

BOOSTED = {
    "Second ensemble and pooling": Part(CURVES, [copy_first_ensemble, copy_first_pooling]),
    "Second pooling": Part("tasks_on_a_curve bike_hourly flights_airtime", [copy_first_pooling]),
    "First ensemble and pooling": Part(BREAKS, [blends_on(FIRST_SINGLE)]),
    "Learning the blend": Part(BREAKS, [blends_on(STACKED), *FIXED_BLENDS]),
    "Blend's mixture": Part(BREAKS, [blends_on(STACKED)]),
    "Booster's mixture": Part(BREAKS, [drop_booster_mixtures]),
    "Window forest": Part(f"a_curve_by_task {BREAKS}", [drop_correction(WINDOW)]),
    "Short-window forest": Part(BREAKS, [drop_correction(SHORT_WINDOW)]),
    "Step to the shared prediction": Part(f"{LATE} ramp", [drop_correction(TO_SHARED)]),
    "Step to even odds": Part(LATE, [drop_correction(TO_EVEN_ODDS)]),
    "Local booster": Part(
        "tasks_of_unlike_size us_employment",
        [lambda model: fix_mixture(model.local_booster.combiners[0], BASE)],
    ),
    "Blend's and booster's bias corrections": Part("rare_claims", [drop_boosted_biases]),
    "Refreshing stored rows": Part(
        "moving_inputs room_occupancy bike_hourly", [put("reservoir.features.sizes", 0)]
    ),
    "Shrinkage's factor": Part(HOLDOUT, [put("reservoir.shrinkage.factor", 0.8)]),
    "Shrinkage's mean": Part(f"{HOLDOUT} few_stored_claims", [put("reservoir.shrinkage.mean", 0)]),
    "Class offsets": Part(
        "rare_positives a_rare_third_class", [put("reservoir.shrinkage.offsets.scores", 0)]
    ),
    "Linear tails": Part("an_effect_levels_off", [put("reservoir.tails.is_active", False)]),
    "Overflow bins": Part("a_slope_by_level a_size_by_level", NO_OVERFLOW),
    "Effect columns": Part("a_size_by_level a_slope_by_level", [NO_EFFECTS]),
    "Gains, in sampling columns": Part("three_columns_of_100", [drop_gains]),
    "Gains, in keeping columns": Part("too_few_columns", [drop_gains]),
    **LATER_STAGES,
    "Together: second ensemble, pooling and the trees under them": Part(CURVES, [blends_on(BASE)]),
    "Together: both window forests": Part(
        BREAKS, [drop_correction(WINDOW), drop_correction(SHORT_WINDOW)]
    ),
    "Together: both steps": Part(LATE, [drop_correction(TO_SHARED), drop_correction(TO_EVEN_ODDS)]),
    "Together: overflow bins and effect columns": Part(
        "a_size_by_level a_slope_by_level", [*NO_OVERFLOW, NO_EFFECTS]
    ),
}


# Scoring


def make(kind: str, stream: Stream, part: Part, delay: int | str, seed: int) -> Any:
    learner = getattr(driftcl, kind + ("Classifier" if stream.has_classes else "Regressor"))
    settings = {"seed": seed, **(stream.boosted_settings or {})} if kind == "Boosted" else {}
    params = functools.partial(_params.ModelParams, **(part.params or {}))
    with mock.patch("driftcl.adaptive._base.ModelParams", params):
        return learner(delay=delay, **settings)


def predict(model: Any, stream: Stream, x: Any, task: Any) -> Any:
    return model.predict_proba_one(x, task) if stream.has_classes else model.predict_one(x, task)


def learn(model: Any, part: Part, x: Any, y: Any, task: Any) -> None:
    model.learn_one(x, y, task=task)
    for reset in part.resets:  # the engine replaces its model once that is warm
        reset(model._engine if part.is_in_engine else model._engine.model)


def run(model: Any, stream: Stream, part: Part, rows: list[Any]) -> list[Any]:
    """Each row's prediction, made before its label has come."""
    predictions, delay = [], model.delay
    for i, (x, _, task) in enumerate(rows):
        predictions.append(predict(model, stream, x, task))
        if i >= delay:
            learn(model, part, *rows[i - delay])
    return predictions


def mean_loss(stream: Stream, predictions: list[Any], rows: list[Any]) -> float:
    found = []
    for predicted, (_, y, task) in zip(predictions, rows, strict=True):
        if stream.has_classes:
            found.append(-math.log(max(predicted.get(y, 0), LEAST_CHANCE)))
        else:
            found.append(((predicted - y) / (stream.units[task] if stream.units else 1)) ** 2)
    return statistics.fmean(found)


def factor_off(stream: Stream, predictions: list[Any]) -> float:
    """The factor by which predictions miss the targets' sum, or the rarest class's count."""
    targets = [y for _, y, _ in stream.rows]
    if stream.has_classes:
        label, total = collections.Counter(targets).most_common()[-1]
        ratio = sum(predicted.get(label, 0) for predicted in predictions) / total
    else:
        ratio = abs(sum(predictions) / sum(targets))
    return max(ratio, 1 / ratio)


def scores(kind: str, stream: Stream, part: Part, seed: int) -> Iterator[tuple[str, float]]:
    rows, model = stream.rows, make(kind, stream, part, 0, seed)
    issued = run(model, stream, part, rows)
    yield "prompt", mean_loss(stream, issued[WARM_UP:], rows[WARM_UP:])
    if stream.break_row:
        span = slice(stream.break_row, stream.break_row + BREAK_ROWS)
        yield "break", mean_loss(stream, issued[span], rows[span])
    if stream.has_rare_targets:
        yield "total", factor_off(stream, issued)
        shared = [predict(model, stream, x, driftcl.SHARED) for x, _, _ in rows]
        yield "shared total", factor_off(stream, shared)
    has_dates = any(isinstance(value, datetime.date) for value in rows[0][0].values())
    if has_dates and not stream.has_classes:  # the last rows may all be of one class
        model, future = make(kind, stream, part, "auto", seed), rows[-AHEAD_ROWS:]
        for row in rows[:-AHEAD_ROWS]:
            learn(model, part, *row)
        forecasts = [predict(model, stream, x, task) for x, _, task in future]
        yield "ahead", mean_loss(stream, forecasts, future)

    held, model = rows[WARM_UP::10], make(kind, stream, part, DELAY, seed)
    rows = [row for i, row in enumerate(rows) if i < WARM_UP or (i - WARM_UP) % 10]
    yield "late", mean_loss(stream, run(model, stream, part, rows)[WARM_UP:], rows[WARM_UP:])
    if not stream.units:
        shared = [predict(model, stream, x, driftcl.SHARED) for x, _, _ in held]
        yield "shared", mean_loss(stream, shared, held)
    if held[0][2] is not None:
        yield "task", mean_loss(stream, [predict(model, stream, x, k) for x, _, k in held], held)


def shown(ratio: float, digits: int = 2) -> str:
    return f"{ratio:.{digits}f}" if ratio < 100 else f"{ratio:.0e}"


def compare(kind: str, parts: dict[str, Part], streams: dict[str, Stream], quick: bool) -> None:
    """Print the table. Exit with an error if a removal changes nothing: it has missed its part."""
    has_seeds = kind == "Boosted" and not quick

    @functools.cache
    def whole(name: str, seed: int) -> dict[str, float]:
        return dict(scores(kind, streams[name], Part(name), seed))

    def cell(ratio: float, name: str, score: str) -> str:
        seeds = [whole(name, seed)[score] for seed in range(N_SEEDS if has_seeds else 1)]
        noise = f"; noise {max(seeds) / min(seeds):.2f}" if has_seeds else ""
        return "1.00" if shown(ratio) == "1.00" else f"{shown(ratio)} ({name}, {score}{noise})"

    table = []
    for title, part in parts.items():
        named = part.streams.split()[: 1 if quick else None]
        names = [name for name in streams if name.split()[0] in named]
        cases = [
            (found / whole(name, 0)[score], name, score)
            for name in names
            for score, found in scores(kind, streams[name], part, 0)
        ]
        ratios = [ratio for ratio, _, _ in cases]
        if np.allclose(ratios, 1, rtol=0, atol=1e-9):
            raise SystemExit(f"{kind}: taking out {title!r} changes no loss")
        mean = shown(statistics.geometric_mean(ratios), 3)
        table.append([title, len(cases), mean, cell(*max(cases)), cell(*min(cases))])
    header = ["Part taken out", "Cases", "Mean", "Largest", "Smallest"]
    common.table(f"{kind} learners: the loss without a part over the loss with it", header, table)


def load_streams(folder: Path | None, n_rows: int) -> dict[str, Stream]:
    streams = {
        f"{name} {seed + 1}" if name in DRAWS else name: draw(np.random.default_rng(seed), n_rows)
        for name, draw in STREAMS.items()
        for seed in range(DRAWS.get(name, 1))
    }
    parts = [*ADAPTIVE.values(), *BOOSTED.values()]
    named = {name for part in parts for name in part.streams.split()}
    for name, frame in (load(folder, REAL_ROWS) if folder else {}).items():
        if name in named:
            rows = [(x, y, keywords.get("task")) for x, y, keywords in raw_rows(frame)]
            streams[name] = Stream(rows, kind_of(frame) != "regression")
    return streams


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", metavar="WORD", default="", help="the parts with this in a name")
    options = parser.parse_args()
    warnings.simplefilter("ignore", driftcl.DriftclWarning)
    streams = load_streams(options.folder, QUICK_ROWS if options.quick else GENERATED_ROWS)
    for kind, parts in [("Adaptive", ADAPTIVE), ("Boosted", BOOSTED)]:
        if chosen := {name: part for name, part in parts.items() if options.only in name}:
            compare(kind, chosen, streams, options.quick)


if __name__ == "__main__":
    main()
