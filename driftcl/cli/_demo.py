"""`driftcl demo`: driftcl beside River on a year of real flights."""

from __future__ import annotations

import argparse
import importlib.util
from typing import TYPE_CHECKING, Any

import driftcl
from driftcl.core._text import text_table

if TYPE_CHECKING:
    from driftcl.evaluation import Report

INTRODUCTION = """\
How long will a flight from New York be in the air? The answer drifts with the wind.
Each model sees the flights of 2013 once, in order. Each week is a task, and a fifth
of its flights are kept back for testing. The first 500 flights are a warm-up.
"""
LEGEND = """
Errors are in minutes (RMSE), so lower is better.
  Next flight      each flight is predicted just before it is learnt (test-then-train)
  Whole year       the final model on flights of all weeks, not told the week (GE)
  Forgotten        how much worse it now is on a week than when that week ended (FE)
  Told the week    the final model on the same flights, asked for that week
"""
DELAY = 200
LATE = f"""\
In production a label comes late. Here each flight is learnt only after {DELAY} more
have been predicted. driftcl measures that delay, and trusts its last labels less.
"""


def add_parser(commands: Any) -> None:
    summary = "compare driftcl with River on real flights; needs no network"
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
    linear = driftcl.AdaptiveRegressor()
    models = {
        "driftcl BoostedRegressor": driftcl.BoostedRegressor(),
        "driftcl AdaptiveRegressor": linear,
        "Scaler + driftcl ProxRegressor": preprocessing.StandardScaler() | driftcl.ProxRegressor(),
        "Scaler + River LinearRegression": (
            preprocessing.StandardScaler() | linear_model.LinearRegression()
        ),
    }
    flights = streams.FlightTimes(every="week")
    reports = {
        name: evaluation.continual_val_score(
            flights, model, metrics.RMSE(), matrix=4, task_aware=True, warm_up=500
        )
        for name, model in models.items()
    }
    header = ["Model", "Next flight", "Whole year", "Forgotten", "Told the week"]
    print(text_table(header, [[name, *_cells(report)] for name, report in reports.items()]))
    print(LEGEND)
    print(LATE, flush=True)
    print(_with_late_labels(flights), end="\n\n")
    if importlib.util.find_spec("matplotlib") is None:
        print("For a picture as well, install driftcl's 'plot' extra.")
    else:
        _draw(reports, linear, options.picture)
        print(f"The picture is in {options.picture}")


def _with_late_labels(flights: Any) -> str:
    from river import linear_model, metrics, preprocessing

    from driftcl import evaluation

    models = {
        "driftcl BoostedRegressor": driftcl.BoostedRegressor(),
        "driftcl AdaptiveRegressor": driftcl.AdaptiveRegressor(),
        "Scaler + River LinearRegression": (
            preprocessing.StandardScaler() | linear_model.LinearRegression()
        ),
    }
    reports = evaluation.compare(
        flights, models, metrics.RMSE(), quiet=True, holdout=0, warm_up=500, delay=DELAY + 1
    )
    rows = [[name, f"{reports[name].prequential:.1f}"] for name in models]
    return text_table(["Model", "Next flight"], rows)


def _cells(report: Report) -> list[str]:
    told = report.task_aware.ge if report.task_aware and report.used_task_ids else None
    scores = (report.prequential, report.ge, report.fe, told)
    return ["cannot" if score is None else f"{score:.1f}" for score in scores]


def _draw(reports: dict[str, Report], model: Any, path: str) -> None:
    from matplotlib.figure import Figure

    from driftcl import plot

    figure = Figure(figsize=(11, 6.6), layout="constrained")
    figure.suptitle("Minutes in the air from New York, learnt one flight at a time", fontsize=14)
    (now, year), (wind, lost) = figure.subplots(2, 2)
    error = "Error in minutes (RMSE)"
    plot.curve(reports, now, smoothing=8).set(xlabel="Flights", ylabel=error)
    plot.generalization(reports, year).set(xlabel="Weeks learnt", ylabel=error)
    plot.forgetting(reports, lost).set(xlabel="Weeks learnt", ylabel="Extra error in minutes")
    plot.coefficients(model, ["west"], wind).set(xlabel="Week", ylabel="Minutes per mile west")
    for line in wind.lines:
        line.set_color(year.lines[1].get_color())  # the adaptive learner's
    titles = {
        now: "Keeping up: error on the next flight",
        year: "Generalizing: error on all weeks so far (GE)",
        wind: "The drift: headwind by week (dashed: whole year)",
        lost: "Forgetting: error added on past weeks (FE)",
    }
    for ax, title in titles.items():
        ax.set_title(title, loc="left", fontweight="bold", fontsize=11)
        ax.get_legend().remove()
    figure.legend(year.lines, list(reports), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
