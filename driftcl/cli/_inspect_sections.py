"""The facts of a checkpoint in words and tables, for a terminal and a page alike."""

from __future__ import annotations

import dataclasses
from typing import Any

from driftcl.core._checks import shown
from driftcl.serving._log import COUNTS

LOSS, FEATURES = "Running loss", "Features that matter"
MAX_SHOWN = 10
NEAR = 0.8  # of a limit


@dataclasses.dataclass
class Section:
    title: str
    notes: list[str]
    header: list[str] = dataclasses.field(default_factory=list)
    rows: list[list[str]] = dataclasses.field(default_factory=list)


def sections(facts: dict[str, Any]) -> list[Section]:
    parts = (_overview, _loss, _features, _drift, _alarms, _limits)
    return [section for part in parts if (section := part(facts))]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"


def _counted(n: int, noun: str, names: list[Any]) -> str:
    more = f" and {n - MAX_SHOWN:,} more" if n > MAX_SHOWN else ""
    return f"{noun}: {n:,} ({', '.join(map(shown, names[:MAX_SHOWN]))}{more})"


def _unit(facts: dict[str, Any]) -> str:
    classes = facts["classes"]
    if classes is None:
        return "the unit of the target"
    label = facts["drift"]["label"]
    return "the scores of the classes" if label is None else f"the log-odds of {shown(label)}"


def _overview(facts: dict[str, Any]) -> Section:
    columns = [f"{role} {shown(name)}" for role, name in facts["columns"].items() if name]
    rows = [f"{facts['rows_learnt']:,} learnt", f"{facts['rows_waiting']:,} waiting"]
    for key, word in [("rows_read", "read"), ("bad_rows", "bad")]:
        rows += [] if facts[key] is None else [f"{facts[key]:,} {word}"]
    ids = [
        f"{n:,} {wording}"
        for name, wording in COUNTS.items()
        if (n := facts["ids"].get(name.replace(" ", "_")))
    ]
    reach = facts["rollback"]
    notes = [
        f"Saved: {facts['saved']}, in format {facts['format']}",
        columns and f"Columns: {', '.join(columns)}",
        f"Rows: {', '.join(rows)}",
        ids and f"Labels: {', '.join(ids)}",
        facts["delay"] and f"Delay: {facts['delay']:,} rows",
        reach and f"Rollback: back to label {reach['since']:,}, at {reach['time']}",
        facts["tasks"] and _counted(facts["task_count"], "Tasks", facts["tasks"][::-1]),
        facts["classes"] and _counted(len(facts["classes"]), "Classes", facts["classes"]),
    ]
    return Section(f"{facts['model']} in {facts['file']}", [note for note in notes if note])


def _loss(facts: dict[str, Any]) -> Section:
    if not (loss := facts["loss"]):
        return Section(LOSS, ["None is recorded. driftcl run scores each label it learns."])
    names = {"model": "The model", "naive": f"Naive: {loss['naive_forecast']}"}
    rows = [[names[k], _figure(loss[k]["recent"]), _figure(loss[k]["overall"])] for k in names]
    notes = ["Predictions are scored as they were issued. Recent is about the last 1,000 labels."]
    if held := loss["coverage"]:
        rows.append(["Intervals that held", f"{held['recent']:.1%}", f"{held['overall']:.1%}"])
    if loss["model"]["recent"] > loss["naive"]["recent"]:
        notes.append("Of late, the naive forecast has done better than the model.")
    header = [loss["metric"], "Recent", f"All {loss['labels']:,} labels"]
    return Section(LOSS, notes, header, rows)


def _features(facts: dict[str, Any]) -> Section | None:
    if not facts["features"]:
        return None
    rows = [[str(e["name"]), _figure(e["importance"])] for e in facts["features"][:MAX_SHOWN]]
    note = f"The standard deviation of what each adds in the long run, in {_unit(facts)}."
    return Section(FEATURES, [note], ["Feature", "Importance"], rows)


def _drift(facts: dict[str, Any]) -> Section | None:
    if not (drift := facts["drift"]) or not facts["rows_learnt"]:
        return None
    rows = []
    if abs(drift["level"]) > drift["threshold"]:
        rows.append(["(the level)", _figure(drift["level"]), "", ""])
    for entry in drift["features"][:MAX_SHOWN]:
        slopes = map(_figure, entry["slope"].values()) if entry["slope"] else ["", ""]
        rows.append([str(entry["name"]), _figure(entry["drift"]), *slopes])
    if not rows:
        return Section("Drift", ["The level and the linear effects are much as in the long run."])
    note = f"How far the level and linear effects now lie from the long run, in {_unit(facts)}."
    width = 4 if any(row[2] for row in rows) else 2
    header = ["Feature", "Drift", "Slope in the long run", "Slope now"]
    return Section("Drift", [note], header[:width], [row[:width] for row in rows])


def _alarms(facts: dict[str, Any]) -> Section | None:
    if facts["alarms"] is None:
        return None
    texts = [alarm["text"] for alarm in facts["alarms"][-MAX_SHOWN:]]
    return Section("Recent alarms", texts or ["None."])


def _limits(facts: dict[str, Any]) -> Section:
    rows, notes = [], []
    for name, used, limit, beyond in map(dict.values, facts["limits"]):
        amount = f"{used:,.1f}" if type(used) is float else f"{used:,}"
        rows.append([name, amount, f"{limit:,}", f"{used / limit:.0%}"])
        if used >= NEAR * limit:
            notes.append(f"{'At' if used >= limit else 'Near'} the limit on {name}: then {beyond}.")
    return Section("Limits", notes, ["", "Used", "Limit", "Share"], rows)
