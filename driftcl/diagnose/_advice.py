"""Whether to switch, and to which model."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np
from river.datasets.base import REG

from driftcl.diagnose._code import command_for, has_command, python_for, sorted_path
from driftcl.diagnose._comparison import ModelComparison, Scores
from driftcl.diagnose._drift_test import DriftTest
from driftcl.diagnose._gain import MIN_PARTS, Gain, gain_over
from driftcl.diagnose._lightgbm import LIGHTGBM
from driftcl.diagnose._models import ADAPTIVE, BOOSTED, INCUMBENT, LEARNERS, MAJORITY, MEAN
from driftcl.diagnose._table import InputTable
from driftcl.evaluation._report import format_score
from driftcl.serving._options import MODELS

MIN_DELAYS = 20  # that a sample must span, since models learn little in the first few
TIE = 0.01  # of the error
WORTH_TREES = 0.02  # the adaptive learner is simpler, and some ten times quicker
MATTERS = 0.1  # the rise in the error at which late labels are worth a warning


@dataclasses.dataclass
class Advice:
    """`answer` says whether to switch to `choice`. The `paragraphs` lead up to the code."""

    best: str | None
    choice: str
    gain: Gain | None
    answer: list[str]
    paragraphs: list[str]
    command: str | None
    python: str


class Leaderboard:
    """The models in order of a score, as errors: 1 − score where bigger is better."""

    def __init__(self, results: ModelComparison, metric: str, scores: Scores | None = None) -> None:
        self.scores, self.metric = results.scores[metric] if scores is None else scores, metric
        errors = {
            name: 1 - score if results.is_bigger_better(metric) else score
            for name, score in self.scores.items()
            if score is not None
        }
        self.errors = dict(sorted(errors.items(), key=lambda item: item[1]))
        self.best = next(iter(self.errors), None)
        self.ours = next((name for name in self.errors if name.startswith("driftcl")), ADAPTIVE)
        others = [name for name in [*self.errors, *self.scores] if not name.startswith("driftcl")]
        self.baseline = next(iter(others), MEAN)

    def lead(self, name: str, over: str) -> float:
        """The share of the other model's error that this one saves."""
        if name not in self.errors or not self.errors.get(over):
            return 0.0
        return 1 - self.errors[name] / self.errors[over]

    def against(self, name: str, other: str) -> str:
        first, second = (format_score(self.scores.get(model)) for model in (name, other))
        return f"{self.metric} {first}, against {second} for {other}"


def advise(
    table: InputTable, results: ModelComparison, delay: int | None, test: DriftTest
) -> Advice:
    now = Leaderboard(results, results.ranking)
    choice = BOOSTED if table.monotone or now.lead(BOOSTED, ADAPTIVE) > WORTH_TREES else ADAPTIVE
    family = LEARNERS[choice]
    learner = MODELS[family][table.kind != REG]
    rival = next((name for name in (INCUMBENT, LIGHTGBM) if name in now.errors), now.baseline)
    gain, shortfall = gain_over(results, choice, rival), _shortfall(table, results, now, test)
    gain = gain._replace(low=None, high=None) if gain and shortfall else gain
    answer = [shortfall or _verdict(gain, now), *_gain_in_words(gain, results)]
    parts = [] if shortfall else [_ranking(results, now, rival)]
    # With no drift, late labels only slow the start.
    answer += _late_labels(results, now) if test.drifts else ()
    parts.append(_what_to_do(table, results, now, choice, learner, test))
    paragraphs = [text for sentences in parts if (text := " ".join(sentences))]
    told = delay or _rows_in_a_batch(results)
    command = command_for(table, family, told) if has_command(table) else None
    python = python_for(table, family, told)
    return Advice(now.best, choice, gain, answer, paragraphs, command, python)


def _rows_in_a_batch(results: ModelComparison) -> int | None:
    """A model that learns a file row by row must be told that its live labels will be later."""
    late = np.mean(np.arange(len(results.schedule.known)) - results.schedule.known)
    return round(late / results.sample.task_share) if results.schedule.has_batches else None


def _shortfall(
    table: InputTable, results: ModelComparison, now: Leaderboard, test: DriftTest
) -> str | None:
    n, schedule = len(results.sample.rows), results.schedule
    constant = MEAN if table.kind == REG else MAJORITY
    is_blank = now.lead(str(now.best), constant) <= TIE and n < table.n_rows
    is_late = n < MIN_DELAYS * schedule.delay or len(schedule.parts()) < MIN_PARTS
    if test.has_enough_rows and not (is_blank or is_late):
        return None
    why = f" for labels that are {schedule.delay:,} rows late" if is_late and schedule.delay else ""
    remedy = "Raise --max-rows." if n < table.n_rows else "Try again with a longer file."
    return f"The sample of {n:,} rows is too short to tell{why}. {remedy}"


def _verdict(gain: Gain | None, now: Leaderboard) -> str:
    if gain is None:
        return "There is nothing to choose by, since a model has no error, or no finite one."
    if not gain.is_clear:
        return f"It is a tie: {gain.model} and {_called(gain.rival)} differ by no more than noise."
    if gain.share < 0:
        return f"Do not switch: {_called(gain.rival)} is better."
    if now.lead(now.baseline, gain.model) > TIE:
        return f"{gain.model} is better than {_called(gain.rival)}, but {now.baseline} is best."
    return f"Switch: {gain.model} is better than {_called(gain.rival)}."


def _called(model: str) -> str:
    return {LIGHTGBM: "refitted LightGBM", INCUMBENT: "your model"}.get(model, model)


def _gain_in_words(gain: Gain | None, results: ModelComparison) -> Iterator[str]:
    def amount(share: float) -> str:
        size = format(abs(share), ".1%" if abs(share) < 0.1 else ".0%")
        return f"{size} {'lower' if share >= 0 else 'higher'}"

    if gain is not None:
        ours, theirs = (format_score(results.scores[gain.metric][it]) for it in gain[:2])
        yield (
            f"The error ({gain.metric}) of {gain.model} is {ours}, against {theirs} for "
            f"{_called(gain.rival)}. That is {amount(gain.share)}."
        )
        if gain.low is not None and gain.high is not None:
            least, most = sorted([gain.low, gain.high], key=abs)
            yield (
                f"With 95% confidence it is from {amount(least)} to {amount(most)}, so "
                f"this {'is more than' if gain.is_clear else 'may be'} noise."
            )
    if results.note:
        yield results.note


def _what_to_do(
    table: InputTable,
    results: ModelComparison,
    now: Leaderboard,
    choice: str,
    learner: str,
    test: DriftTest,
) -> Iterator[str]:
    if test.has_enough_rows and not test.drifts:
        yield "With no drift, a model that is fitted once should serve as well as an online one."
    if table.options.time and results.schedule.has_batches and not results.schedule.horizon:
        yield "These scores are for one step ahead. To plan further, evaluate again with --horizon."
    if choice == ADAPTIVE and now.best == BOOSTED:
        yield f"Of driftcl's learners, take {learner}, which is nearly as good, and quicker."
    else:
        yield f"Of driftcl's learners, take {learner}."
    if not has_command(table):
        yield "This Python trains it. For driftcl run, save the file as CSV."
        return
    if table.was_sorted:
        yield f"First sort the file by {table.time!r}, and save it as {sorted_path(table)}."
    yield "This command trains it. Run it again on each new file of rows with their targets. For"
    yield "rows that have none yet, use the command 'driftcl predict model.driftcl FILE'."


def _ranking(results: ModelComparison, now: Leaderboard, rival: str) -> Iterator[str]:
    ours, baseline = now.ours, now.baseline
    constant = MEAN if MEAN in results.models else MAJORITY
    if now.lead(baseline, ours) > TIE and baseline != rival:
        naive = "" if baseline.startswith(("River", LIGHTGBM)) else ", a naive forecast,"
        yield f"{baseline}{naive} wins: {now.against(baseline, ours)}."
    if now.best and constant in now.errors and now.lead(now.best, constant) <= TIE:
        yield f"No model beats the {constant.lower()}, so the columns say little about the target."
    for metric in results.scores:
        other = Leaderboard(results, metric)
        is_new = other.lead(other.baseline, other.ours) > TIE and now.lead(baseline, ours) <= TIE
        if is_new and metric != results.ranking:
            winner = other.baseline
            yield f"By {metric}, {winner} wins: {other.against(winner, other.ours)}."


def _late_labels(results: ModelComparison, now: Leaderboard) -> Iterator[str]:
    late, best = Leaderboard(results, results.ranking, results.late), str(now.best)
    if best not in late.errors:
        return
    is_worse = late.errors[best] > (1 + MATTERS) * now.errors[best]
    is_overtaken = late.lead(str(late.best), best) > 2 * TIE
    lead = now.lead(best, now.baseline)
    has_faded = lead > 5 * TIE and late.lead(best, late.baseline) < lead / 2
    if is_worse or ((is_overtaken or has_faded) and late.errors[best] > 1.02 * now.errors[best]):
        what = "Much of the lead" if is_overtaken or has_faded else "Some of the best score"
        before, after = (format_score(board.scores[best]) for board in (now, late))
        then = f"{late.best} is {'still ' * (late.best == best)}best"
        yield (
            f"{what} rests on prompt labels: if they are {results.lag:,} rows late, the "
            f"{now.metric} of {best} goes from {before} to {after}, and {then}. If yours are "
            "late, evaluate again with --delay to compare the models at that delay."
        )
