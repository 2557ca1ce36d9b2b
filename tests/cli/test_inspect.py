import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from river import linear_model

import driftcl
from driftcl.cli import main

RELEASED = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def inspect(capfd):
    def inspect(path, *flags, status=0):
        assert main(["inspect", str(path), *flags]) == status
        captured = capfd.readouterr()
        return json.loads(captured.out) if "--json" in flags else captured.out + captured.err

    return inspect


def stream(flips):
    """The spreads of the effects are 3 for a, 2 for c, 1 for b and 0 for d."""
    rng = np.random.default_rng(0)
    for i in range(4000):
        x = {"a": rng.normal(), "b": 100 * rng.normal(), "c": "pq"[i % 2], "d": rng.normal()}
        slope = -0.01 if flips and i >= 3600 else 0.01
        y = 3 * x["a"] + slope * x["b"] + 4 * (x["c"] == "p") + 0.3 * rng.normal()
        yield json.dumps(x | {"y": y}) + "\n"


@pytest.mark.parametrize("model", ["adaptive", "boosted"])
def test_it_finds_what_matters_and_what_has_drifted(run, inspect, model):
    lines = list(stream(flips=True))
    run("".join(lines[:3600]), f"--model={model}")
    facts = inspect("model", "--json")
    importances = {entry["name"]: entry["importance"] for entry in facts["features"]}
    assert importances == pytest.approx({"a": 3, "c": 2, "b": 1, "d": 0}, abs=0.3)
    assert (list(importances), facts["drift"]["features"], facts["alarms"]) == (
        list("acbd"),
        [],
        [],
    )
    assert "much as in the long run" in inspect("model")
    run("".join(lines))
    facts = inspect("model", "--json")
    (moved,) = facts["drift"]["features"]
    assert (moved["name"], moved["drift"]) == ("b", pytest.approx(1.8, abs=0.3))
    assert facts["alarms"][0]["features"] == ["b"]
    assert facts["alarms"][0]["text"] in inspect("model")


def test_losses_rows_and_limits_by_hand(run, inspect):
    content = "n,t,x,y\na,p,0,4\nb,q,0,10\nc,p,0,6\nd,p,0,\ne,p,few,1\n"
    answers, _ = run(content, "--id=n", "--task=t", "--max-waiting=1")
    facts = inspect("model", "--json")
    counts = [facts[key] for key in ("rows_learnt", "rows_waiting", "rows_read", "bad_rows")]
    assert (counts, facts["tasks"]) == ([3, 1, 5, 1], ["q", "p"])
    errors = abs(answers[1]["prediction"] - 10) + abs(answers[2]["prediction"] - 6)
    assert facts["loss"]["model"]["overall"] == pytest.approx(errors / 2)
    assert facts["loss"]["naive"]["overall"] == (6 + 2) / 2
    assert "At the limit on waiting rows" in inspect("model")


def test_classes_are_scored_beside_their_shares(run, inspect):
    answers, _ = run("x,y\n0,a\n0,b\n0,a\n0,a\n", "--classify")
    loss = inspect("model", "--json")["loss"]
    assert "log-odds of 'b'" in inspect("model")
    chances = [answer["probabilities"]["a"] for answer in answers[2:]]
    assert loss["model"]["overall"] == pytest.approx(-np.log(chances).mean())
    assert loss["naive"]["overall"] == pytest.approx(-np.log([2 / 4, 3 / 5]).mean())


@pytest.mark.parametrize("path", sorted(RELEASED.rglob("*.driftcl")), ids=lambda path: path.stem)
def test_it_reads_every_model_of_format_1(inspect, path):
    facts, model = inspect(path, "--json"), driftcl.load(path)
    assert (facts["format"], facts["model"]) == (1, type(model).__name__)
    assert (facts["rows_learnt"] == 0) == path.stem.startswith("untrained")
    assert f"{facts['rows_learnt']:,} learnt" in inspect(path)


class Trap(linear_model.LinearRegression):
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_it_runs_no_code_and_harms_no_file(run, inspect):
    driftcl.save(Trap(), "trap", allow_pickle=True)
    assert "pickled part" in inspect("trap", status=2)
    assert not Path("sprung").exists()
    driftcl.save(driftcl.Forecaster(), "forecaster")
    assert "holds a Forecaster" in inspect("forecaster", status=2)
    run("x,y\n1,1\n")
    assert "would overwrite" in inspect("model", "--report", "./model", status=2)
    assert "not a driftcl checkpoint" in inspect("input", status=2)


def test_users_text_stays_text(run, inspect):
    name = "<script>$\\frac$\x1b[2J"
    rows = [{name: i % 7, "t": name, "y": name + "ab"[i % 7 > 3]} for i in range(100)]
    run("".join(json.dumps(row) + "\n" for row in rows), "--classify", "--task=t")
    text = inspect("model", "--report", "page.html")
    assert "<script>$\\frac$\\x1b[2J" in text
    page = Path("page.html").read_text("utf-8")
    assert not re.search("\x1b|<script|https?:", text.replace("<script", "") + page)
    pictures = [base64.b64decode(code) for code in re.findall(r'base64,([^"]*)"', page)]
    words = ["".join(ElementTree.fromstring(picture).itertext()) for picture in pictures]
    assert "Naive: class shares" in words[0]
    assert "<script>$\\frac$" in words[1]
    assert inspect("model", "--json")["tasks"] == [name]
