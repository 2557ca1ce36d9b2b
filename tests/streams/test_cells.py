"""What cells and records mean: time, declared types, nesting, missing-value codes, and quotes."""

import io
import json
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftcl.streams import InputError, from_file, from_frame

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        stream = from_file(tmp_path / "table", "y", **options)
        rows = [(x, y, keywords["task"]) for x, y, keywords in stream.with_tasks()]
        assert len(rows) == stream.n_samples
        return rows

    return read


@pytest.fixture
def column(read):
    def column(*cells, **options):
        content = "x;y\n" + "".join(f"{cell};{i}.5\n" for i, cell in enumerate(cells))
        return [x["x"] for x, _, _ in read(content.replace(".5\n", "\n"), **options)]

    return column


def parquet(**columns):
    pq.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    "spelling",
    ["2024-03-13 09:00", "2024-03-13T09:00:00", "13 March 2024 9:00", "Mar 13, 2024 9:00 AM",
     "13/03/2024 9h", "Wed 3/13/24 09:00", "13.03.2024 09:00", "2024/3/13 9:00", "20240313T0900"],
)  # fmt: skip
def test_a_timestamp_is_time(column, spelling):
    assert column(spelling, "", "-") == [datetime(2024, 3, 13, 9), None, None]


def test_a_date_with_dots_and_a_short_year_is_time(column):
    assert column("12.03.24", "13.03.24") == [datetime(2024, 3, 12), datetime(2024, 3, 13)]


@pytest.mark.parametrize("minutes", ["", "00"])
def test_a_column_of_stamps_without_separators_is_not_unix_time(column, read, minutes):
    found = column(f"2024013123{minutes}", f"2024020100{minutes}", time="x")
    assert found == [datetime(2024, 1, 31, 23), datetime(2024, 2, 1)]
    with pytest.warns(UserWarning, match="1 of 2 rows have no 'y'"):
        assert read(f"x;y\n2024020100{minutes};1\nNA;NA", time="x")[0][0] == {"x": found[1]}
    unix = column(2024013123, 2024016723, time="x")
    assert [moment.timestamp() for moment in unix] == [2024013123, 2024016723]


@pytest.mark.parametrize("option", ["categorical", "numeric"])
def test_a_columns_role_decides_its_kind(read, option):
    rows = read("d,y\n20240131,1.5", time="d", kind="regression", **{option: ["d", "y"]})
    assert rows == [({"d": datetime(2024, 1, 31)}, 1.5, None)]


def test_a_named_month_with_its_year_is_time(column):
    assert column("Jan 2024", "February-2024") == [datetime(2024, 1, 1), datetime(2024, 2, 1)]


@pytest.mark.parametrize(
    "cell", ["1.2.3", "May", "10-20", "A1-2024", "12 May Street 14", "Mon", "Ford 2020", "2011-12"]
)
def test_codes_and_words_are_not_time(column, cell):
    assert column(cell, cell) == [cell, cell]


@pytest.mark.parametrize("cell", ["Tue 02/01/2024", "02/01/2024 9h", "2-1-24"])
def test_the_order_of_day_and_month_holds_for_every_spelling(read, cell):
    months = [
        read(f"d;y\n{cell};1", time="d", every="month", dates=dates)[0][2]
        for dates in ("dmy", "mdy")
    ]
    assert months == ["2024-01", "2024-02"]


def test_a_later_date_settles_the_order_and_else_the_doubt_is_named(column):
    assert column("02/01/2024", "13/01/2024")[0] == datetime(2024, 1, 2)
    assert column("2024-01-02", dates="dmy") == [datetime(2024, 1, 2)]
    with pytest.warns(UserWarning, match="line 2, column 'x'.*--dates"):
        assert column("02/01/2024") == ["02/01/2024"]


def test_time_is_a_feature_beside_a_task(read):
    rows = read("s,d,y\na,2024-01-31,1\n", task="s", time="d", every="day")
    assert rows == [({"d": datetime(2024, 1, 31)}, 1, "a")]


def test_na_is_a_level_among_codes_only(column):
    assert column("NA", "ZA") == column("NA", "ZA", categorical="x") == ["NA", "ZA"]
    assert column("NA", "ZA", missing="NA") == [None, "ZA"]
    assert column("NA", "YES", "NO")[0] is column("NA", "red")[0] is column("NA", "1")[0] is None


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("東京", "cp932"), ("°C", "cp1252"), ("£", "cp1252")],
)
@pytest.mark.parametrize("plain_rows", [0, 12_000])
def test_older_encodings_are_read_and_named(read, word, encoding, plain_rows):
    content = "city,y\n" + "Rome,1\n" * plain_rows + f"{word},1\n"
    assert read(content)[-1][0] == {"city": word}
    with pytest.warns(UserWarning, match="--encoding"):
        assert read(content.encode(encoding))[-1][0] == {"city": word}


def test_a_missing_number_is_compared_by_value(column, read):
    assert column("-200,0", "1,5", missing="-200") == [None, 1.5]
    assert column("-200.0", "-2e2", "1.5", missing="-200") == [None, None, 1.5]
    assert read('{"x": -200.0, "y": 1}', missing="-200")[0][0] == {"x": None}


def test_a_code_for_a_gap_is_pointed_out(column):
    cells = [-999 if i % 10 == 0 else 20 + i / 100 for i in range(100)]
    with pytest.warns(UserWarning, match="'x' is often -999.*--missing=-999"):
        column(*cells)
    assert column(*cells, missing="-999").count(None) == 10
    column(*(max(cell, 0) for cell in cells))  # zero is an ordinary value


def test_quotes(read):
    assert read('"unit\nprice",y\n1,2')[0][0] == {"unit\nprice": 1}
    assert read('y,"unit\nprice"\n2,1')[0][0] == {"unit\nprice": 1}
    names = ['"a', "b", 'c"', '"Big" box']
    for some in (names, names[:3]):
        rows = read("name\ty\n" + "".join(f"{name}\t1\n" for name in some))
        assert [x["name"] for x, _, _ in rows] == some
    assert read('name\ty\n"a\tb"\t1\n"c\nd"\t1\n')[1][0] == {"name": "c d"}


@pytest.mark.parametrize("bad", ['"a,1', "a" * 5_000_000 + ",1"], ids=["torn", "long"])
def test_a_bad_line_takes_no_other_with_it(read, bad):
    with pytest.warns(UserWarning, match="1 bad rows"):
        rows = read(f'x,y\n{bad}\nb,2\n"c",3\n', skip_bad_rows=True)
    assert [x["x"] for x, _, _ in rows] == ["b", "c"]


@pytest.mark.parametrize("cells", [["10", "20"], ["10", "20", "A7"], ["NA", "red", "true"]])
def test_a_declared_string_is_text(read, cells):
    y = [1.5] * len(cells)
    as_json = "".join(json.dumps({"x": cell, "y": 1.5}) + "\n" for cell in cells)
    encoded = pa.array(cells).dictionary_encode()
    for content in (as_json, parquet(x=cells, y=y), parquet(x=encoded, y=y)):
        assert [x["x"] for x, _, _ in read(content)] == cells


def test_quantities_stored_as_text_are_pointed_out(read):
    with pytest.warns(UserWarning, match="--numeric 'x'"):
        read('{"x": "1.5", "y": 1}')
    assert read('{"x": "1.5", "y": 1}', numeric="x")[0][0] == {"x": 1.5}
    assert read('{"x": 1, "y": "2.5"}')[0][1] == 2.5


def test_declared_categories_and_a_stored_index(read):
    frame = pd.DataFrame({"c": pd.Categorical([1, 2, 1]), "y": [1.5, 2, 3]}, index=[5, 2, 9])
    expected = [{"c": "1"}, {"c": "2"}, {"c": "1"}]
    assert [x for x, _ in from_frame(frame, "y")] == expected
    assert [x for x, _, _ in read(frame.to_parquet())] == expected
    table = pq.read_table(io.BytesIO(frame.to_parquet()))
    assert "__index_level_0__" in table.column_names
    for other in (table, pl.from_arrow(table)):
        assert list(next(iter(from_frame(other, "y")))[0]) == ["c"]
    assert list(read(pl.from_arrow(table).write_csv())[0][0]) == ["c"]


def test_whole_labels_stay_exact(read):
    labels = [2**53, 2**53 + 1]
    as_json = "".join(f'{{"y": {y}}}\n' for y in labels)
    for content in (as_json, parquet(y=labels), f"y\n{labels[0]}\n{labels[1]}"):
        assert [y for _, y, _ in read(content, kind="classification")] == labels


@pytest.mark.parametrize("padding", ["1,,", "1,NA,NA"])
@pytest.mark.parametrize("options", [{"time": "d", "every": "day"}, {"task": "d"}])
def test_a_row_with_no_target_needs_no_task(read, padding, options):
    with pytest.warns(UserWarning, match="1 of 2 rows"):
        assert read(f",d,y\n0,2024-01-01,1\n{padding}\n", **options) == [({}, 1, "2024-01-01")]


ARFF = r"""% A comment
@RELATION 'the weather'
@attribute 'wind speed' NUMERIC % another
@attribute code {1, 2, 'a, b'}
@attribute day date "yyyy-MM-dd"
@attribute y real

@data
1.5, 2, 2024-01-31, 1
% in the data
?,'a, b',?,2.5
{2 2024-02-01, 3 4}
"""


def test_arff(read):
    assert [(*x.values(), y) for x, y, _ in read(ARFF)] == [
        (1.5, "2", datetime(2024, 1, 31), 1),
        (None, "a, b", None, 2.5),
        (0, "1", datetime(2024, 2, 1), 4),  # a sparse row leaves out zeros and first levels
    ]


@pytest.mark.parametrize("kind", ["string", "DATE"])
def test_text_that_a_sparse_arff_row_leaves_out_is_missing(read, kind):
    content = f"@relation r\n@attribute x {kind}\n@attribute y real\n@data\n{{1 2.5}}"
    assert read(content) == [({"x": None}, 2.5, None)]


def test_a_folder_of_parquet_parts(tmp_path):
    for part in (10, 2, 1):
        (tmp_path / f"part-{part}.snappy.parquet").write_bytes(parquet(y=[part + 0.5]))
    for marker in ("_SUCCESS", ".part-1.snappy.parquet.crc"):
        (tmp_path / marker).write_text("x")
    assert [y for _, y in from_file(tmp_path, "y")] == [1.5, 2.5, 10.5]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no rows"):
        from_file(tmp_path / "empty", "y")


def test_a_long_json_array(read):
    rows = [{"x": f'}}, "{i % 3}', "y": i + 0.5} for i in range(5000)]
    assert [x | {"y": y} for x, y, _ in read(json.dumps(rows))] == rows


def test_objects_give_paths_and_tags_give_flags(read):
    rows = [{"u": {"age": 3, "at": {"zip": "10115"}}, "tags": ["a", "b"], "y": 1.5}]
    rows.append({"u": None, "tags": [], "y": 2})
    for content in (json.dumps(rows), parquet(**pa.Table.from_pylist(rows).to_pydict())):
        assert [x for x, _, _ in read(content)] == [
            {"u.age": 3, "u.at.zip": "10115", "tags=a": True, "tags=b": True},
            {"u.age": None, "u.at.zip": None},
        ]
        assert read(content, drop=["u.at", "tags"])[0][0] == {"u.age": 3}


def test_only_a_control_character_in_the_header_marks_a_file_as_binary(read):
    assert read("x,y\na\0,1\n")[0][0] == {"x": "a\0"}
    with pytest.raises(InputError, match="not text"):
        read(b"PK\x03\x04\x14\x00x,y\n")


def test_a_column_of_months_is_time(column):
    assert column("2010-11", "2010-12") == [datetime(2010, 11, 1), datetime(2010, 12, 1)]
    assert column("2011-12", "2012-13") == ["2011-12", "2012-13"]  # seasons


def test_a_target_and_a_task_keep_their_first_spellings(read):
    rows = read("t,y\nParis,yes\nparis,YES\nPARIS,no\nRome,NO\n", task="t")
    assert [row[1:] for row in rows] == [("yes", "Paris")] * 2 + [("no", "Paris"), ("no", "Rome")]


@pytest.mark.parametrize("writer", ["arrow", "polars"])
def test_partitions_keep_their_text(writer, tmp_path):
    table = pa.table({"shop": ["007", "7", "a/b"], "year": [2023, 2024, 2024], "y": [1.5, 2, 3]})
    if writer == "arrow":
        pq.write_to_dataset(table, tmp_path, ["shop", "year"])
    else:
        pl.from_arrow(table).write_parquet(tmp_path, partition_by=["shop", "year"])
    found = {
        keywords["task"]: x for x, _, keywords in from_file(tmp_path, "y", "shop").with_tasks()
    }
    assert found == {"007": {"year": 2023}, "7": {"year": 2024}, "a/b": {"year": 2024}}
    part = next(tmp_path.glob("shop=007/*/*.parquet"))
    assert list(from_file(part, "y")) == [({"shop": "007", "year": 2023}, 1.5)]


def test_a_column_that_some_parts_lack_is_missing_there(tmp_path):
    pq.write_table(pa.table({"y": [1.5] * 3}), tmp_path / "1.parquet")
    counts = pa.array([[(4, 2.0)]], pa.map_(pa.int64(), pa.float64()))
    pq.write_table(pa.table({"y": [2.5], "z": [1.0], "m": counts}), tmp_path / "2.parquet")
    first, *_, last = (x for x, _ in from_file(tmp_path, "y"))
    assert (first["z"], last) == (None, {"z": 1.0, "m.4": 2.0})


@pytest.mark.parametrize("kind", [pa.timestamp("us"), pa.date32()])
def test_the_last_day_of_the_calendar_is_a_date(read, column, kind):
    days = [datetime(2024, 1, 31), datetime(9999, 12, 31)]
    table, content = pa.table({"x": pa.array(days).cast(kind), "y": [1.5, 2]}), io.BytesIO()
    pq.write_table(table, content, use_deprecated_int96_timestamps=True)
    assert [x["x"] for x, _, _ in read(content.getvalue())] == days
    assert column("2024-01-31", "9999-12-31") == days


def test_arff_is_read_as_it_is_declared(read):
    head = "@relation r\n@attribute d date \"yy/MM/dd 'at' HH\"\n@attribute s string\n"
    head += "@attribute k {real, fake}\n@attribute y real\n@data\n"
    rows = read(head + "'12/03/04 at 05','a\\nb',fake,1.5\n{3 2}")
    assert rows[0][0] == {"d": datetime(2012, 3, 4, 5), "s": "a b", "k": "fake"}
    assert rows[1][0] == {"d": None, "s": None, "k": "real"}
    with pytest.raises(InputError, match="line 7, column 'd'"):
        read(head + "2012-03-04,a,real,1")
