"""A table in the forms that people save it in gives the clean rows, or says what is wrong."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile

import pandas as pd
import pytest

from driftcl.streams import InputError, from_file

HEADER = ["date", "shop", "price", "town", "sold"]
TOWNS = ["Zürich", 'the "new" town', "Paris, Texas", None]
TABLE = [
    [
        datetime.date(2024, 1, 1) + datetime.timedelta(3 * i),
        f"00{i % 3}",
        None if i == 4 else 990.25 + 7 * i,
        TOWNS[i % 4],
        1.5 * i - 3,
    ]
    for i in range(12)
]
EXPECTED = [
    ({"shop": shop, "price": price, "town": town}, sold, {"task": f"2024-{date.month:02d}"})
    for date, shop, price, town, sold in TABLE
]


def text(delimiter=",", number=str, date=str, missing="", header=HEADER, **dialect):
    def spell(cell):
        kinds = {float: number, datetime.date: date, str: str}
        return missing if cell is None else kinds[type(cell)](cell)

    out = io.StringIO()
    rows = [header, *([spell(cell) for cell in row] for row in TABLE)]
    csv.writer(out, delimiter=delimiter, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def json_lines(keep=lambda value: True, spell=lambda value: value):
    rows = ({k: spell(v) for k, v in zip(HEADER, row, strict=True) if keep(v)} for row in TABLE)
    return "".join(json.dumps(row, default=str, ensure_ascii=False) + "\n" for row in rows)


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean": text(),
    "gzip": gzip.compress(text().encode()),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text("\t").encode("utf-16"),
    "UTF-16 without a mark": text().encode("utf-16-be"),
    "Windows-1252": text().encode("cp1252"),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "no last newline": text().rstrip(),
    "decimal commas": text(";", european),
    "quoted decimal commas": text(",", european),
    "sep hint": "sep=;\n" + text(";"),
    "pipes": text("|"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces": text(number=lambda n: f" {n} ", header=[f" {name} " for name in HEADER]),
    "letter case": text(header=["Date", "shop", "price", "town", "SOLD"]),
    "title rows": "Sales report,,,,\nsold\nMade on 1 May, by the office\n\n" + text(),
    "empty rows": text().replace("\n", "\n\n,,,,\n"),
    "trailing separator": text().replace("\n", ",\n"),
    "trailing separator below the header": text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "repeated header": text() + ",".join(HEADER) + "\n",
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(text().splitlines())),
    "NA": text(missing="NA"),
    "#N/A": text(missing="#N/A"),
    "thousands": text(number="{:,}".format),
    "spaced thousands": text(";", lambda n: european(n).replace(".", "\xa0")),
    "currency": text(number=lambda n: f"${n:,}" if n >= 0 else f"(${-n})"),
    "exponents": text(number="{:.8E}".format),
    "day first": text(date="{:%d/%m/%Y}".format),
    "month first": text(date="{:%m/%d/%y %I:%M %p}".format),
    "dotted dates": text(date="{:%d.%m.%Y}".format),
    "month names": text(date="{:%b %d, %Y}".format),
    "compact dates": text(date="{:%Y%m%d}".format),
    "timestamps": text(date="{}T23:30:00+01:00".format),
    "Unix time": text(date=lambda day: (day - datetime.date(1970, 1, 1)).days * 86400),
    "weekdays": text(date="{:%a %d/%m/%Y}".format),
    "JSON array": f"[{','.join(json_lines().splitlines())}]",
    "indented JSON array": json.dumps(list(map(json.loads, json_lines().splitlines())), indent=2),
    "JSON Lines": json_lines(),
    "JSON Lines, UTF-16, blank lines": json_lines().replace("\n", "\r\n\r\n").encode("utf-16"),
    "JSON Lines without nulls": json_lines(keep=lambda value: value is not None),
    "JSON Lines of strings": json_lines(spell=lambda value: "NA" if value is None else str(value)),
}


@pytest.fixture
def read(tmp_path):
    def read(content, target="sold", **options):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return list(from_file(tmp_path / "table", target, **options).with_tasks())

    return read


@pytest.mark.filterwarnings("ignore:the text is read as Windows-1252")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_rows(form, read):
    assert read(FORMS[form], time="date", every="month") == EXPECTED


def test_parquet(read):
    frame = pd.DataFrame(TABLE, columns=HEADER, index=range(50, 62))
    assert read(frame.to_parquet(), time="date", every="month") == EXPECTED


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", text())
    return content.getvalue()


BROKEN = [
    ("t,y\n01/02/2024,1\n", {"time": "t", "every": "day"}, "line 2, column 't'.*--dates"),
    ("t,y\n13/02/2024,1\n02/13/2024,1\n", {"time": "t", "every": "day"}, "line 3, column 't'"),
    ("t,y\n45123,1\n", {"time": "t", "every": "day"}, "line 2, column 't'.*not a date"),
    ("a,A ,y\n1,2,3\n", {}, "line 1, column 'a'.*twice.*--drop"),
    ("a,b,y\n1,2,3\n1,2\n", {}, "line 3, column 'y'.*2 cells.*--skip-bad-rows"),
    ("a,b,y\n1,2,3\n\n1,2,3,4\n", {}, "line 4.*4 cells"),
    ("a,,y\n1,2,3\n", {}, "line 2.*no name"),
    ('a,y\n1,2\n"x,3\n4,5\n', {}, "line 3.*quote"),
    ("a,y\n1,2\n2,2\nabout 3,3\n", {}, "line 4, column 'a'.*'about 3'.*--categorical"),
    ("a,y\n1,2\n2,2\ninf,3\n", {}, "line 4, column 'a'.*finite"),
    ("a,y\n1,2\n2,2.5\n3,high\n", {}, "line 4, column 'y'.*--classify"),
    ("a;y\n1,234;2\n", {}, "line 2, column 'a'.*--decimal"),
    ("a;y\n1,5;2\n2.5;3\n", {}, "line 3, column 'a'.*decimal mark"),
    ("a,yy\n1,2\n", {}, "--target.*did you mean 'yy'"),
    ("shop,y\n1,2\n", {"task": "shops"}, "--task.*did you mean 'shop'"),
    ("shop,y\n1,2\n,3\n", {"task": "shop"}, "line 3, column 'shop'"),
    ("a,y\n", {}, "no rows"),
    ("a,y\n1,\n", {}, "no row has a value"),
    ("", {}, "empty"),
    ('{"a": 1, "y": 1}\n{"a": 1,\n', {}, "line 2.*not JSON"),
    ('{"a": 1, "a": 2, "y": 1}\n', {}, "line 1.*'a' appears twice"),
    ('{"a": [1], "y": 1}\n', {}, "line 1, column 'a'.*--drop"),
    ('{"a": ' + "[" * 10**5, {}, "line 1"),
    ('[{"y": 1},\n{"y": 2', {}, "line 2.*cut short"),
    ('{"y": [1, 2]}', {}, "a target is one value"),
    ('{"u": {"a": 1}, "u.a": 2, "y": 1}', {}, "line 1.*'u.a' appears twice"),
    ("t,y\n2024-01-01,1\nNA,2\n", {"time": "t"}, "line 3, column 't'.*no task"),
    ("t;y\nTue 02/01/2024;1\n", {"time": "t", "every": "month"}, "line 2.*--dates"),
    ("@relation r\n@attribute y real\n@data\n1,2\n", {}, "line 4.*1 attributes"),
    ("a,y\né,1\n".encode("cp1252"), {"encoding": "utf-8"}, "line 2.*not utf-8; set --encoding"),
    ("a,y\n1,1\n", {"encoding": "utf-9"}, "utf-9.*--encoding"),
    (lzma.compress(text().encode()), {}, "not text.*unpack"),
    (bz2.compress(text().encode()), {}, "not text.*unpack"),
    (gzip.compress(text().encode())[:-20], {"target": "sold"}, "cut short"),
    (zipped(), {}, "Excel"),
    ("a,y\n" + "1" * (2**22 + 1), {}, "line 2.*limit"),
    ("y," + ",".join(f"c{i}" for i in range(20_000)) + "\n", {}, "line 1.*limit"),
]


@pytest.mark.parametrize(
    ("content", "options", "message"), BROKEN, ids=[case[2] for case in BROKEN]
)
def test_what_is_broken_or_ambiguous_is_named(content, options, message, read):
    with pytest.raises(InputError, match=message):
        read(content, **{"target": "y"} | options)


def test_the_named_options_settle_it(read):
    assert read("t,y\n01/02/2024,1\n", "y", time="t", every="week", dates="dmy")[0][2] == {
        "task": "2024-W05"
    }
    assert read("a;y\n1,234;2\n", "y", decimal=",")[0][0] == {"a": 1.234}
    assert read("a,A,b,y\n1,2,3,4\n", "y", drop="a", categorical="b")[0][0] == {"b": "3"}
    assert read("a,y\n1,2\nx,2\n", "y", missing="x")[1][0] == {"a": None}
    with pytest.warns(UserWarning, match="1 bad rows"):
        assert len(read("a,y\n1,2\n3\n", "y", skip_bad_rows=True)) == 1


def test_ids_stay_text_and_skipped_rows_are_counted(read):
    with pytest.warns(UserWarning, match="skipped") as caught:
        rows = read("id,y\n007,1.5\n7,2.5\n8,NA\nTotal,4\n", "y", task="id")
    assert [keywords["task"] for _, _, keywords in rows] == ["007", "7"]
    assert [str(w.message)[:11] for w in caught] == ["line 5 is a", "1 of 3 rows"]


@pytest.mark.parametrize(
    ("targets", "kind"),
    [
        ([0, 1] * 9, "Binary classification"),
        (["TRUE", "false"] * 9, "Binary classification"),
        ([1, 2, 3] * 9, "Multi-class classification"),
        (["a", "b", "c"], "Multi-class classification"),
        ([0] * 90 + [1] * 30 + [2] * 9 + [3], "Regression"),
        ([10, 20, 35] * 9, "Regression"),
        ([0.5, 1.5] * 9, "Regression"),
    ],
)
def test_the_job_is_told_from_the_target(targets, kind, tmp_path):
    (tmp_path / "table").write_text("y\n" + "\n".join(map(str, targets)))
    stream = from_file(tmp_path / "table", "y")
    assert (stream.task, stream.n_samples) == (kind, len(targets))
