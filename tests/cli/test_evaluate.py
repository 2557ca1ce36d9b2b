import base64
import html.parser
import json
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from driftcl.cli import main

HOSTILE = '<script>alert("$x^$")</script>'


def table(drifts=True, n=1200):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(list("abcd"), n // 4), "still": random.normal(size=n)})
    frame = frame.assign(moving=random.normal(size=n), colour=random.choice(["red", "blue"], n))
    slope = np.repeat([1, -1, 2, -2], n // 4) if drifts else 1
    return frame.assign(y=frame.still + slope * frame.moving + random.normal(0, 0.3, n))


@pytest.fixture
def evaluate(tmp_path, capsys):
    def evaluate(frame, *flags, status=0):
        frame.to_csv(tmp_path / "table.csv", index=False)
        assert main(["evaluate", str(tmp_path / "table.csv"), "--target", "y", *flags]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return evaluate


def test_it_says_whether_the_data_drifts(evaluate):
    assert re.search(r"(?s)Regression on 'y'.*The data drifts", evaluate(table(), "--task", "shop"))
    assert "little sign of drift" in evaluate(table(drifts=False))


@pytest.mark.parametrize("labels", [["no", "yes"], ["low", "mid", "high"]])
def test_classification(evaluate, labels):
    frame = table().assign(y=lambda f: pd.qcut(f.y, len(labels), labels))
    results = json.loads(evaluate(frame, "--task", "shop", "--json"))["results"]
    assert results[-1]["model"] == "Last label"
    assert results[0]["prequential"] > 0.7 > results[-1]["prequential"]


def test_a_flag_overrides_the_guess(evaluate):
    frame = table().assign(y=lambda f: 1 * (f.y > 0))
    assert evaluate(frame).startswith("Classification")
    assert evaluate(frame, "--regress").startswith("Regression")


def test_text_is_split_into_words_and_ids_are_left_out(evaluate):
    frame = pd.DataFrame({"y": np.random.default_rng(0).choice(["up", "down"], 300)})
    frame = frame.assign(
        note=[f"note {i} says {y}" for i, y in enumerate(frame.y)], id=[f"u{i}" for i in range(300)]
    )
    assert re.search(r"(?s)Text: note.*differs: id.*Adaptive +(1|0\.9)", evaluate(frame))


def test_the_json_is_the_same_in_every_process(tmp_path):
    table(n=400).to_csv(tmp_path / "table.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "driftcl",
        "evaluate",
        tmp_path / "table.csv",
        "--target=y",
        "--json",
    ]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"
    )
    assert first == second
    assert json.loads(first)["rows"] == 400
    assert list(json.loads(first)["results"][0]) == ["model", "ge", "fe", "prequential"]


def test_the_report_stands_alone_and_keeps_names_as_text(evaluate, tmp_path):
    frame = table().rename(columns={"moving": HOSTILE}).assign(shop=lambda f: "<img>$" + f.shop)
    evaluate(frame, "--task", "shop", "--report", str(tmp_path / "report.html"))
    tags, texts, parser = [], [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert texts[texts.index("Drift") + 1] == HOSTILE  # the feature that drifts most
    sources = [attributes["src"] for tag, attributes in tags if tag == "img"]
    pictures = [base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources]
    drawn = {text for picture in pictures for text in ElementTree.fromstring(picture).itertext()}
    assert {HOSTILE, "<img>$a"} <= drawn


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--task", "shops"], "did you mean 'shop'"),
        (["--time", "shop"], "--every"),
        (["--classify"], "limit of 256 classes"),
        (["--report", "no/such/folder/report.html"], "cannot be written"),
    ],
)
def test_mistakes_get_a_message_and_status_2(evaluate, flags, message):
    assert message in evaluate(table(), *flags, status=2)


def test_a_missing_file_gets_a_message(capsys):
    assert main(["evaluate", "nowhere.csv", "--target", "y"]) == 2
    assert "nowhere.csv: No such file" in capsys.readouterr().err
