"""The scores of `driftcl evaluate`, as a table and as JSON."""

from __future__ import annotations

from typing import Any

from river.datasets.base import REG

from driftcl.core._text import counted
from driftcl.diagnose._advice import Advice
from driftcl.diagnose._comparison import ModelComparison
from driftcl.diagnose._lightgbm import LIGHTGBM, refits
from driftcl.diagnose._summary import DriftSummary, listed
from driftcl.diagnose._table import InputTable
from driftcl.evaluation._report import format_score

MEANINGS = {
    "RMSE": "RMSE is the typical size of an error, in which large errors count more.",
    "MAE": "MAE is the average size of an error.",
    "LogLoss": "LogLoss is small if high probabilities were given to what then happened.",
    "Accuracy": "Accuracy is the share of rows whose likeliest class was right.",
    "AveragePrecision": "AveragePrecision is high if the rare class's rows were ranked first.",
}
HELD_OUT = (
    "GE and FE ask how well one model serves all tasks and periods at once, on rows that it never "
    "learnt. GE, the generalization error, is its score when it is not told the task. FE, the "
    "forgetting error, is how much worse a task scores at the end than just after its last rows."
)


def protocol(table: InputTable, results: ModelComparison) -> str:
    """How the models were scored."""
    schedule, n = results.schedule, len(results.sample.rows)
    found = f"Each model took the rows in order, and the last {n - schedule.first:,} are scored. "
    if schedule.horizon:
        periods = f"{counted(schedule.horizon, 'period')} of {table.clock!r}"
        found += f"The models forecast {periods} at a time, and only then learnt those rows."
    elif len(schedule.distinct) < n:
        found += f"Rows that share a {table.clock!r} were all predicted before any was learnt."
    else:
        found += "Each row was predicted before it was learnt."
    if schedule.delay:
        found += f" Labels came {round(schedule.delay / results.sample.task_share):,} rows late."
    if n_gaps := (~schedule.is_scored).sum():
        found += f" Of those, {n_gaps:,} have no {table.offset!r}, and count for no model."
    if LIGHTGBM in results.predictions:
        n_fits = len(
            refits(schedule, len({y for _, y, _ in results.sample.rows if table.kind != REG}))
        )
        found += f" LightGBM was fitted {counted(n_fits, 'time')} among the scored rows. It had the"
        found += " calendar, and averages of the latest labels that were always up to date."
    if season := schedule.season():
        found += f" The seasonal naive forecast goes by the same time of the {season[0]}."
    return found


def score_table(
    results: ModelComparison,
) -> tuple[str, list[str], dict[str, list[float | None]], list[bool]]:
    """The legend, the header, each model's scores, and whether bigger is better in each column."""
    ranking, columns = results.ranking, dict(results.scores)
    signs = {metric: results.is_bigger_better(metric) for metric in columns}
    higher = listed([name for name, is_so in signs.items() if is_so])
    legend = [f"Higher is better for {higher}, and else lower." if higher else "Lower is better."]
    legend += [MEANINGS[metric] for metric in columns if metric in MEANINGS]
    if results.late:
        columns["Late"], signs["Late"] = results.late, signs[ranking]
        legend.append(f"Late is the {ranking} if labels come {results.lag:,} rows late.")
    scores = {name: [it.get(name) for it in columns.values()] for name in results.predictions}
    return " ".join(legend), ["Model", *columns], scores, list(signs.values())


def held_out_scores(results: ModelComparison) -> dict[str, list[float | None]]:
    return {
        model: [results.held_out_score(results.ranking, model, name) for name in ("ge", "fe")]
        for model in results.predictions
    }


def as_json(summary: DriftSummary, results: ModelComparison, advice: Advice) -> dict[str, Any]:
    def rounded(score: float | None) -> float | None:
        # The last digits depend on the order in which River happens to add numbers up.
        return None if score is None else float(f"{score:.10g}")

    by_metric = {
        metric: [
            {"model": name}
            | {k: rounded(results.held_out_score(metric, name, k)) for k in ("ge", "fe")}
            | {"prequential": rounded(score)}
            for name, score in scores.items()
        ]
        for metric, scores in results.scores.items()
    }
    test, first = summary.test, next(iter(by_metric))
    changes = [
        {
            "row": None if change.row is None else summary.row(change.row),
            "time": None if change.row is None else summary.date(change.row),
            "columns": list(
                dict.fromkeys(c for cause in change.causes for c in cause.term.columns)
            ),
            "text": text,
        }
        for change, text in zip(test.changes, summary.changes(), strict=False)
    ]
    late = {name: rounded(score) for name, score in results.late.items()}
    return {
        "rows": summary.table.n_rows,
        "results": by_metric[first],
        "metric": first,
        "by_metric": by_metric,
        "ranked_by": results.ranking,
        "rows_compared": len(results.sample.rows),
        "horizon": results.schedule.horizon,
        "answer": " ".join(advice.answer),
        "gain": advice.gain
        and {k: it if type(it) is str else rounded(it) for k, it in advice.gain._asdict().items()},
        "late": {"delay": results.lag, "prequential": late} if late else None,
        "drift": {
            "verdict": summary.answer,
            "p": rounded(test.p),
            "rows_tested": len(test.rows),
            "gain": rounded(test.gain),
            "changes": changes,
            "moving_columns": test.moving,
        },
        "best": advice.best,
        "command": advice.command,
    }


def formatted(scores: dict[str, list[float | None]]) -> list[list[str]]:
    return [[name, *map(format_score, row)] for name, row in scores.items()]
