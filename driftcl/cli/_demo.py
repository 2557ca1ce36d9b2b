"""`driftcl demo`: driftcl beside a model that is fitted once, on a year of real flights."""

from __future__ import annotations

import argparse
import importlib.util
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from river import base

import driftcl
from driftcl.core._text import text_table

if TYPE_CHECKING:
    from driftcl.evaluation import Report

DELAY = 100  # a day's flights
FITTED_MONTHS, FITTED_FLIGHTS = 3, 9000
INTRODUCTION = f"""\
How long will a flight from New York be in the air? The answer drifts with the wind.
Each model sees the flights of 2013 once, in order, and gets each answer a day late
({DELAY} flights). driftcl runs at its defaults, and is not told the delay.
"""
LEGEND = """
Errors are in minutes (RMSE), so lower is better.
  Next flight   the error on each new flight, from April to December
  Whole year    the final model's error on held-out flights of all months (GE)
  Forgotten     how much worse it now is on a month than when that month ended (FE)
"""


class FittedOnce(base.Regressor):
    """The same boosted trees, fitted to the first months and then left as they are."""

    def __init__(self) -> None:
        self._model = driftcl.BoostedRegressor()

    def learn_one(self, x: dict[Any, Any], y: Any, task: Any = None) -> None:
        if task <= FITTED_MONTHS:
            self._model.learn_one(x, y)

    def predict_one(self, x: dict[Any, Any], task: Hashable = None) -> float:
        return self._model.predict_one(x, task=driftcl.SHARED)


def add_parser(commands: Any) -> None:
    summary = "compare driftcl with a model fitted once, on real flights; needs no network"
    parser = commands.add_parser("demo", help=summary, description=summary)
    parser.add_argument(
        "--picture",
        default="driftcl-demo.png",
        metavar="FILE",
        help="where to write the picture (default: %(default)s)",
    )
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> None:
    from river import linear_model, metrics, preprocessing

    from driftcl import evaluation, streams

    print(INTRODUCTION, flush=True)
    models = {
        "driftcl BoostedRegressor": driftcl.BoostedRegressor(),
        "The same, fitted once in March": FittedOnce(),
        "River's linear regression": (
            preprocessing.StandardScaler() | linear_model.LinearRegression()
        ),
    }
    protocol = {"delay": DELAY, "warm_up": FITTED_FLIGHTS, "matrix": True, "holdout": 0.1}
    flights = streams.FlightTimes(every="month")
    reports = evaluation.compare(flights, models, metrics.RMSE(), quiet=True, **protocol)
    scores = {name: (it.prequential, it.ge, it.fe) for name, it in reports.items()}
    rows = [[name, *(f"{score:.1f}" for score in row)] for name, row in scores.items()]
    print(text_table(["Model", "Next flight", "Whole year", "Forgotten"], rows))
    print(LEGEND, flush=True)
    if importlib.util.find_spec("matplotlib") is None:
        print("For a picture as well, install driftcl's 'plot' extra.")
    else:
        _draw(reports, options.picture)
        print(f"The picture is in {options.picture}")


def _draw(reports: Mapping[str, Report], path: str) -> None:
    from matplotlib.figure import Figure

    from driftcl import plot

    figure = Figure(figsize=(11, 6.6), layout="constrained")
    figure.suptitle("Minutes in the air from New York, with labels a day late", fontsize=14)
    now, year, lost = figure.subplot_mosaic("AA;BC").values()
    error = "Error in minutes (RMSE)"
    plot.curve(reports, now, smoothing=8).set(xlabel="Flights, April to December", ylabel=error)
    now.set_xlim(left=FITTED_FLIGHTS)
    plot.generalization(reports, year).set(xlabel="Months so far", ylabel=error)
    plot.forgetting(reports, lost).set(xlabel="Months so far", ylabel="Extra error in minutes")
    titles = {
        now: "Keeping up: error on the next flight",
        year: "Generalizing: error on all months so far (GE)",
        lost: "Forgetting: error added on past months (FE)",
    }
    for ax, title in titles.items():
        ax.set_title(title, loc="left", fontweight="bold", fontsize=11)
        ax.get_legend().remove()
    figure.legend(year.lines, list(reports), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
