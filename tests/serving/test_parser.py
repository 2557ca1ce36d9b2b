"""`driftcl run` reads a cell and a record as `from_file` does."""

import io
import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftcl
from driftcl._native.serving import RowParser
from driftcl.serving._columns import ColumnReader
from driftcl.streams import InputError, from_file
from driftcl.streams._column import Column
from driftcl.streams._formats import text_records
from driftcl.streams._lines import Lines
from driftcl.streams._options import FileOptions


def parsed(content, state, model=None, **options):
    """Each record's (x, y, task), or its error. Good rows are learnt."""
    model, options = model or driftcl.AdaptiveRegressor(), FileOptions("y", **options)
    records = text_records(Lines(io.BufferedReader(io.BytesIO(content.encode()))), options)
    parser, rows = RowParser(ColumnReader(model, options, records, state)), []
    for line, raw in records:
        try:
            if raw is not records.totals:
                rows.append(row := parser.parse(line, raw))
                model.learn_one(row[0], row[1], task=row[2])
        except InputError as error:
            rows.append(str(error))
    return rows


def as_json(*cells, name="x"):
    return "".join(json.dumps({name: cell, "y": 1.5}) + "\n" for cell in cells)


ALIKE = {
    "totals": "x,y\na,1\nb,2\nTotal,3\n",
    "totals in JSON": as_json("a", "Total"),
    "a level named Total": "x,y\nTotal,1\nb,2\nTotal,3\n",
    "spaces and accents": as_json(" Paris ", "Paris", "Gene\u0300ve", "Gen\u00e8ve"),
    "a placeholder first": "x,y\n#DIV/0!,1\n2.5,2\n",
    "a placeholder first in JSON": as_json("n/a", 2.5, 3.5, "n/a"),
    "time": "x,y\n2024-01-31 09:00,1\n,2\n3 March 2024,3\n",
    "the day first": "x,y\n13/01/2024,1\n02/01/2024,2\n",
    "booleans": "x,y\nTRUE,1\nfalse,2\n",
    "ids": "x,y\n007,1\n7,2\n",
    "codes": "x,y\nZA,1\nNA,2\n",
    "objects and tags": as_json({"age": 3, "tags": ["a", " b"]}, {"age": 4, "tags": []}),
    "a stored index": "x,__index_level_0__,y\n1,5,1\n",
    "ARFF": "@relation r\n@attribute x {1,2}\n@attribute y real\n@data\n1,2\n",
}


@pytest.mark.filterwarnings("ignore:line . is a row of totals")
@pytest.mark.filterwarnings("ignore:feature 'x' is the string")
@pytest.mark.parametrize("case", ALIKE)
def test_both_commands_read_alike(case, tmp_path):
    (tmp_path / "table").write_text(ALIKE[case], "utf-8")
    expected = [(x, y, None) for x, y in from_file(tmp_path / "table", "y")]
    assert parsed(ALIKE[case], {}) == expected


@pytest.mark.parametrize("bad", ['"a,1', "a" * 5_000_000 + ",1"], ids=["torn", "long"])
def test_only_the_bad_line_is_lost(bad):
    error, *rows = parsed(f"x,y\n{bad}\nb,2\nc,3", {})
    assert error.startswith("line 2: ")
    assert rows == [({"x": "b"}, 2, None), ({"x": "c"}, 3, None)]


def test_task_ids_past_64_bits_stay_apart():
    rows = parsed(as_json(2**64, 2**64 + 1, name="k"), {}, task="k")
    assert [task for _, _, task in rows] == [2**64, 2**64 + 1]


def test_the_order_of_dates_is_never_guessed_and_outlasts_a_restart():
    rows = parsed("x,y\n01/01/2024,1\n02/01/2024,1\n13/01/2024,1\n", state := {})
    assert "--dates" in rows[1]
    state = json.loads(json.dumps(state))
    assert parsed("x,y\n02/01/2024,1\n", state)[0][0] == {"x": datetime(2024, 1, 2)}


@given(st.lists(st.text("-.0189e, ", max_size=5) | st.floats().map(str)), st.sampled_from(".,"))
def test_the_caches_read_as_a_column_does(cells, decimal):
    cells = [cell.strip() for cell in cells * 2]
    column, expected = Column("x", FileOptions("y", decimal=decimal), False, "number"), []
    column.settle_decimal(set(), ";")
    for line, cell in enumerate(cells, 3):
        try:
            expected.append(({"x": column.read(line, cell)}, 1, None))
        except InputError as error:
            expected.append(str(error))
    content = "x;y\n" + "".join(f"{cell};1\n" for cell in ["1", *cells])
    assert parsed(content, {}, decimal=decimal)[1:] == expected
