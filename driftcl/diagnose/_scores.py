"""The scores of `driftcl evaluate`, as a table and as JSON."""

from __future__ import annotations

from typing import Any

from driftcl.diagnose._advice import Advice
from driftcl.diagnose._comparison import ModelComparison
from driftcl.diagnose._summary import DriftSummary, listed
from driftcl.evaluation._report import format_score

GLOSSARY = (
    "Each row is scored just before it is learnt. GE scores the final model on held-out rows of "
    "all tasks, without telling it the task. FE is how much worse a task scores at the end than "
    "just after it was last learnt."
)


def score_table(
    results: ModelComparison,
) -> tuple[str, list[str], dict[str, list[float | None]], list[bool]]:
    """The title, the header, each model's scores, and for each column whether bigger is better."""
    parts, ranked, ranking = results.comparison.by_metric, results.ranked, results.ranking
    signs = {name: next(iter(part.values())).bigger_is_better for name, part in parts.items()}
    late = ["Late"] * bool(results.late)
    scores = {
        name: [
            *(part[name].prequential for part in parts.values()),
            *[results.late.get(name)] * len(late),
            report.ge,
            report.fe,
        ]
        for name, report in ranked.items()
    }
    higher = listed([name for name, is_so in signs.items() if is_so])
    title = f"Test-then-train scores; GE and FE are in {ranking}"
    title += f", as is Late, for labels that are {results.lag:,} rows late. " if late else ". "
    title += f"Higher is better for {higher}, and else lower." if higher else "Lower is better."
    directions = [*signs.values(), *[signs[ranking]] * (1 + len(late)), False]
    return title, ["Model", *parts, *late, "GE", "FE"], scores, directions


def as_json(summary: DriftSummary, results: ModelComparison, advice: Advice) -> dict[str, Any]:
    def rounded(score: float | None) -> float | None:
        # The last digits depend on the order in which River happens to add numbers up.
        return None if score is None else float(f"{score:.10g}")

    by_metric = {
        metric: [
            {"model": name} | {k: rounded(getattr(report, k)) for k in ("ge", "fe", "prequential")}
            for name, report in part.items()
        ]
        for metric, part in results.comparison.by_metric.items()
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
        "rows_compared": next(iter(results.comparison.values())).rows,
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
