"""What is saved beside the model: its keys, their checks, and the earlier forms."""

import json

import numpy as np
import pytest

import driftcl
from driftcl import checkpoint
from driftcl.cli import main
from driftcl.keyed import KeyedLearner
from driftcl.state.schema import serving as schema

# Saved files have these, so one can be added but none renamed without a migration.
KEYS = {
    "run": "rows bad_rows columns flags advised is_first_run kinds",
    "run/files": "count path rows checksum first unrepaired_rows tail undo written skipped",
    "served": "settings alarm_times n_alarms",
    "journal": "token position size rows n_snapshots snapshots undone",
    "join": "counts held_labels early_labels n_predicted n_to_confirm has_unlabelled_row",
    "join/waiting": "limit size ids layouts layout_indices row_numbers packed_sizes packed "
    "forecast_sizes forecasts",
    "join/unlabelled": "row_numbers hashes forecast_sizes forecasts",
    "join/finished": "ids codes",
    "join/label_detector": "max_content has_row n_sampled n_whole label_columns row_columns "
    "common_columns latest_columns",
    "join/delay": "estimate n_labels sum_of_logs start",
    "scorecard": "last_labels class_counts history/points history/step",
    "scorecard/loss": "count total recent_count recent_total",
    "scorecard/naive_loss": "count total recent_count recent_total",
    "scorecard/coverage": "count total recent_count recent_total",
}
ROWS = [{"n": n, "x": n / 7, "on": "true"} for n in range(5)] + [{"n": 0, "y": 1.0}]


@pytest.fixture
def serve(tmp_path, monkeypatch, capfd):
    """Serve rows with late labels. Return the exit status and the messages."""
    monkeypatch.chdir(tmp_path)

    def serve(rows):
        (tmp_path / "input").write_text("".join(json.dumps(row) + "\n" for row in rows))
        status = main(["run", "--target=y", "--id=n", "--checkpoint=model", "input"])
        return status, capfd.readouterr().err

    assert serve(ROWS)[0] == 0
    return serve


def test_the_state_of_a_run_has_these_keys(serve, tmp_path):
    expected = {f"{group}/{key}" for group, keys in KEYS.items() for key in keys.split()}
    assert checkpoint._read(tmp_path / "model")[1].keys() == {"version", *expected}


def test_a_key_with_no_delay_to_measure_saves_only_its_latest_order():
    learner = KeyedLearner(driftcl.AdaptiveRegressor(delay=0), "t", "y", ["x"])
    state, _ = learner.advance(None, [{"t": 5, "x": 1.0, "y": 2.0}])
    assert checkpoint._unpack(state, False, "it")[1] == {"version": 3, "keyed/latest_order": 5}


@pytest.mark.parametrize(
    ("key", "value", "problem"),
    [
        ("version", 4, "upgrade driftcl"),
        ("other/rows", 1, "unknown key 'other/rows'"),
        ("journal/undone", [[1]], "journal/undone"),
        ("join/other", 1, "unknown key 'join/other'"),
        ("run/rows", -1, "run/rows"),
        ("run/columns", ["y"], "lacks the target or the task"),
        ("run/files/tail", [[1]], "not valid"),
        ("run/kinds", {"x": ["number"]}, "kind is cut"),
        ("join/counts", {"joined": "1"}, "no whole number"),
        ("join/waiting/ids", [1, 2, 3, 4], "not valid"),
        ("join/waiting/ids", ["1"], "join/waiting/layout_indices"),
        ("join/waiting/layout_indices", np.array([0, 0, 0, 1]), "join/waiting/layout_indices"),
        ("join/waiting/layouts", [b"null"], "not valid"),
        ("join/waiting/packed", b"", "do not match their sizes"),
        ("join/waiting/forecasts", np.zeros(3), "join/waiting/forecasts"),
        ("join/unlabelled/row_numbers", np.array([1, 1]), "out of order"),
        ("join/unlabelled/hashes", np.array([1]), "join/unlabelled/hashes"),
        ("scorecard/last_labels", {None: "1"}, "no float"),
        ("scorecard/history/points", [[1.0]], "history is cut"),
    ],
)
def test_a_state_that_breaks_the_schema_is_refused(serve, tmp_path, key, value, problem):
    model, extra = checkpoint._read(path := tmp_path / "model")
    checkpoint._write(path, pieces := checkpoint._pack(model, extra | {key: value}, False))
    status, messages = serve([*ROWS, {"n": 1, "y": 2.0}])
    assert (status, path.read_bytes()) == (2, b"".join(pieces))
    assert problem in messages


def test_an_earlier_form_with_a_part_missing_is_refused():
    with pytest.raises(ValueError, match="not valid"):
        schema.current({"order": 1, "join": {"counts": {}}})


def test_the_kinds_of_format_2_take_their_present_names():
    kinds = {"on": ["truth", None], "day": ["time", "dmy"]}
    state = schema.current({"rows": 1, "files": {}, "columns": ["y", None], "kinds": kinds})
    assert state["run/kinds"] == {"on": ["boolean", None], "day": ["time", "dmy"]}
