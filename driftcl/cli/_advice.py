"""Which model to run, and the lines that would run it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from river.datasets.base import REG

from driftcl.cli._contenders import ADAPTIVE, BOOSTED, LEARNERS, MAJORITY, MEAN
from driftcl.cli._contest import Contest
from driftcl.cli._options import MODELS
from driftcl.cli._snippets import command, has_bare_time, python
from driftcl.cli._table import Table
from driftcl.cli._verdict import Verdict
from driftcl.evaluation import Comparison
from driftcl.evaluation._report import format_score

TIE = 0.01  # of the error
WORTH_TREES = 0.02  # the adaptive learner is simpler, and some ten times quicker
MATTERS = 0.1  # the rise in the error at which late labels are worth a warning


@dataclasses.dataclass
class Advice:
    best: str | None
    paragraphs: list[str]
    command: str | None
    python: str


class Standings:
    """The models in order of a score, as errors: 1 − score where bigger is better."""

    def __init__(self, comparison: Comparison, scores: Mapping[str, Any] | str) -> None:
        if isinstance(scores, str):
            scores = {name: getattr(report, scores) for name, report in comparison.items()}
        self.scores, first = scores, comparison[ADAPTIVE]
        self.metric = first.metric
        errors = {
            name: 1 - score if first.bigger_is_better else score
            for name, score in scores.items()
            if score is not None and not comparison[name].diverged
        }
        self.errors = dict(sorted(errors.items(), key=lambda item: item[1]))
        self.best = next(iter(self.errors), None)
        self.ours = next((name for name in self.errors if name.startswith("driftcl")), ADAPTIVE)
        self.rival = next((name for name in self.errors if not name.startswith("driftcl")), MEAN)

    def lead(self, name: str, over: str) -> float:
        """The share of the other model's error that this one saves."""
        if name not in self.errors or not self.errors.get(over):
            return 0.0
        return 1 - self.errors[name] / self.errors[over]

    def against(self, name: str, other: str) -> str:
        first, second = (format_score(self.scores.get(model)) for model in (name, other))
        return f"{self.metric} {first}, against {second} for {other}"


def advise(table: Table, contest: Contest, delay: int | None, verdict: Verdict) -> Advice:
    now = Standings(contest.ranked, "prequential")
    choice = BOOSTED if now.lead(BOOSTED, ADAPTIVE) > WORTH_TREES else ADAPTIVE
    learner = MODELS[LEARNERS[choice]][table.kind != REG].__name__
    parts = [_standings(contest, now, verdict)] if now.best else []
    # With no drift, late labels only slow the start.
    parts += [_lateness(contest, now)] * verdict.drifts
    parts.append(_what_to_do(table, now, choice, learner, verdict))
    paragraphs = [text for sentences in parts if (text := " ".join(sentences))]
    code = command(table, LEARNERS[choice], delay), python(table, learner, delay)
    return Advice(now.best, paragraphs, *code)


def _what_to_do(
    table: Table, now: Standings, choice: str, learner: str, verdict: Verdict
) -> Iterator[str]:
    if verdict.has_enough_rows and not verdict.drifts:
        yield "With no drift, a model that is fitted once should serve as well as an online one."
    if table.was_sorted:
        yield f"Rows must be learnt in order of {table.time!r}, so sort the file for driftcl run."
    if has_bare_time(table):
        yield f"driftcl run will not take {table.time!r} for time; the Python keeps its calendar."
    if now.lead(now.rival, now.ours) > TIE and verdict.has_enough_rows:
        is_river = now.rival.startswith("River")
        use = f"{now.rival}, on scaled numbers and encoded categories"
        yield f"Use {use if is_river else 'the naive forecast'}."
        yield f"Of driftcl's learners, take {learner}:"
    elif choice == ADAPTIVE and now.best == BOOSTED:
        yield f"Use {learner}, which is nearly as good, quicker, and linear:"
    else:
        yield f"Use {learner}{', which needs no scaler or encoder' * (now.ours not in LEARNERS)}:"


def _standings(contest: Contest, now: Standings, verdict: Verdict) -> Iterator[str]:
    ours, rival = now.ours, now.rival
    constant = MEAN if MEAN in contest.models else MAJORITY
    if now.lead(rival, ours) > TIE:
        naive = "" if rival.startswith("River") else ", a naive forecast,"
        yield f"{rival}{naive} wins on the next row: {now.against(rival, ours)}."
    elif now.lead(ours, rival) > TIE:
        yield f"{ours} is best on the next row: {now.against(ours, rival)}."
    else:
        yield f"{ours} only ties with the best of the others: {now.against(ours, rival)}."
    if not verdict.has_enough_rows:
        yield "On so few rows, the ranking may be luck."
        return
    if now.best and constant in now.errors and now.lead(now.best, constant) <= TIE:
        yield f"No model beats the {constant.lower()}, so the columns say little about the target."
    for metric, part in contest.comparison.by_metric.items():
        other = Standings(part, "prequential")
        is_news = other.lead(other.rival, other.ours) > TIE and now.lead(rival, ours) <= TIE
        if is_news and metric != contest.ranking:
            yield f"By {metric}, {other.rival} wins: {other.against(other.rival, other.ours)}."
    overall = Standings(contest.ranked, "ge")
    has_periods = verdict.drifts and not verdict.rows.table.is_panel
    if has_periods and overall.lead(str(overall.best), str(now.best)) > 5 * TIE:
        yield f"For one model of all periods (GE), {overall.best} is best."


def _lateness(contest: Contest, now: Standings) -> Iterator[str]:
    late, best = Standings(contest.ranked, contest.late), str(now.best)
    if best not in late.errors:
        return
    is_worse = late.errors[best] > (1 + MATTERS) * now.errors[best]
    is_overtaken = late.lead(str(late.best), best) > 2 * TIE
    lead = now.lead(best, now.rival)
    has_faded = lead > 5 * TIE and late.lead(best, late.rival) < lead / 2
    if is_worse or ((is_overtaken or has_faded) and late.errors[best] > 1.02 * now.errors[best]):
        what = "Much of the lead" if is_overtaken or has_faded else "Some of the best score"
        before, after = (format_score(standings.scores[best]) for standings in (now, late))
        then = f"{late.best} is {'still ' * (late.best == best)}best"
        yield (
            f"{what} rests on prompt labels: if they are {contest.lag:,} rows late, the "
            f"{now.metric} of {best} goes from {before} to {after}, and {then}. If yours are "
            "late, use --delay."
        )
