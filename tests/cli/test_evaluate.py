import base64
import functools
import html.parser
import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
import types
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from river import forest

import driftcl
from driftcl.cli import main
from driftcl.diagnose._models import LEARNERS
from driftcl.evaluation._evaluation import finish

HOSTILE = '<script>alert("$x^$")</script>'


def table(drifts=True, n=400):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(list("abcd"), n // 4), "still": random.normal(size=n)})
    frame = frame.assign(moving=random.normal(size=n), colour=random.choice(["red", "blue"], n))
    slope = np.repeat([1, -1, 2, -2], n // 4) if drifts else 1
    return frame.assign(y=frame.still + slope * frame.moving + random.normal(0, 0.3, n))


@pytest.fixture
def evaluate(tmp_path, capsys, monkeypatch):
    # River's ten trees would take most of the time, and two show as well what they were given.
    small = {n: functools.partial(getattr(forest, n), 2) for n in ("ARFClassifier", "ARFRegressor")}
    monkeypatch.setattr("driftcl.diagnose._models.forest", types.SimpleNamespace(**small))

    def evaluate(frame, *flags, status=0):
        frame.to_csv(tmp_path / "table.csv", index=False)
        assert main(["evaluate", str(tmp_path / "table.csv"), "--target", "y", *flags]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return evaluate


def test_it_says_whether_the_data_drifts(evaluate):
    text = evaluate(table(n=200), "--task", "shop")
    assert re.search(r"(?s)Regression on 'y'.*The data drifts", text)
    assert "little sign of drift" in evaluate(table(drifts=False, n=200))


@pytest.mark.parametrize("labels", [["no", "yes"], ["low", "mid", "high"]])
def test_classification(evaluate, labels):
    frame = table().assign(y=lambda f: pd.qcut(f.y, len(labels), labels))
    results = json.loads(evaluate(frame, "--task", "shop", "--json"))["results"]
    assert results[-1]["model"] == "Last label"
    assert results[0]["prequential"] > 0.6 > results[-1]["prequential"]


@pytest.mark.slow
def test_an_imbalanced_table_is_ranked_by_log_loss_beside_the_majority(evaluate):
    random = np.random.default_rng(0)
    is_rare = random.random(1500) < 0.04
    frame = pd.DataFrame({"x": random.normal(size=1500) + 3 * is_rare})
    frame = frame.assign(kind=random.choice(list("abc"), 1500), y=np.where(is_rare, "a", "b"))
    found = json.loads(evaluate(frame, "--json"))
    assert (found["metric"], found["ranked_by"]) == ("Accuracy", "LogLoss")
    scores = {m: {r["model"]: r["prequential"] for r in rs} for m, rs in found["by_metric"].items()}
    assert scores["Accuracy"]["Majority class"] == pytest.approx(0.96, abs=0.015)
    assert scores["LogLoss"]["Majority class"] == pytest.approx(0.168, abs=0.04)  # the entropy
    precision = scores["AveragePrecision"]
    assert precision["Majority class"] < 0.1 < 0.5 < precision["driftcl Boosted"]
    assert precision["River ARFClassifier"] > 0.3


def stores():
    """Sorted by store. The effect of the price flips on the first of March."""
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=100)
    frame = pd.DataFrame({"store": np.repeat(list("abcd"), 100), "day": np.tile(days, 4)})
    frame["price"] = random.normal(size=400)
    effect = np.where(frame.day < "2024-03-01", 2, -2) * frame.price
    return frame.assign(y=np.repeat([0, 100, 200, 300], 100) + effect + random.normal(0, 0.3, 400))


@pytest.mark.slow
def test_stores_with_dates_are_put_in_order_and_every_model_is_told_the_store(evaluate):
    flags = ("--task", "store", "--time", "day", "--every", "month", "--metric", "mae", "--json")
    found = json.loads(evaluate(stores(), *flags))
    assert [(c["time"], c["columns"]) for c in found["drift"]["changes"]] == [
        ("2024-03", ["price"])
    ]
    scores = {result["model"]: result["prequential"] for result in found["results"]}
    assert found["metric"] == "MAE"
    # Without the store, no model could do better than 100.
    for name in ("driftcl Boosted", "River LinearRegression, lr 0.01", "Mean", "Last value"):
        assert scores[name] < 30
    assert scores["River ARFRegressor"] < 50
    assert [it["model"] for it in found["results"] if it["fe"] is None] == ["LightGBM, refitted"]


@pytest.mark.slow
def test_every_model_is_given_the_calendar(evaluate):
    time = pd.date_range("2024-01-01", periods=1000, freq="h")
    frame = pd.DataFrame({"time": time, "y": time.hour >= 12})
    results = json.loads(evaluate(frame, "--time", "time", "--json"))["results"]
    assert all(r["prequential"] > 0.8 for r in results if r["model"] != "Majority class")


@pytest.mark.slow
def test_it_says_when_the_lead_rests_on_prompt_labels_and_delay_gives_those_scores(evaluate):
    frame = pd.DataFrame({"y": np.random.default_rng(0).normal(size=400).cumsum()})
    assert "rests on prompt labels" in " ".join(evaluate(frame).split())
    prompt, late = (json.loads(evaluate(frame, "--json", *f)) for f in ([], ["--delay", "20"]))
    assert (prompt["late"]["delay"], late["late"]) == (20, None)
    assert "--delay 20" in late["command"]
    # --delay tells driftcl's two learners what they measure for Late.
    scores = {result["model"]: result["prequential"] for result in late["results"]}
    expected = {name: score for name, score in scores.items() if name not in LEARNERS}
    assert expected["Last value"] == pytest.approx((frame.y.diff(20)[200:] ** 2).mean() ** 0.5)
    for name in ("Adaptive", "Boosted"):
        model, errors = getattr(driftcl, f"{name}Regressor")(), []
        for i, y in enumerate(frame.y):
            if i >= 20:
                model.learn_one({}, frame.y[i - 20])
            errors.append(model.predict_one({}) - y)
        expected[f"driftcl {name}"] = np.mean(np.square(errors[200:])) ** 0.5
    assert {name: prompt["late"]["prequential"][name] for name in expected} == pytest.approx(
        expected
    )


@pytest.mark.slow
def test_learners_are_at_their_defaults_but_for_a_given_delay_and_time(evaluate, monkeypatch):
    compared = []
    monkeypatch.setattr(
        "driftcl.diagnose._comparison.finish",
        lambda evaluation: compared.append(evaluation.evaluators[0].model) or finish(evaluation),
    )
    frame = stores().sort_values("day", kind="stable")
    frame.insert(0, "due", frame.day + pd.Timedelta(days=3))
    assert "Regressor()" in evaluate(frame, "--task", "store")
    told = evaluate(frame, "--task", "store", "--time", "DAY", "--delay", "8")
    assert "Regressor(delay=8, time_column='day')" in told
    assert [(model.delay, model.time_column) for model in compared] == [("auto", None), (8, "day")]


def test_it_says_when_the_naive_forecast_wins(evaluate):
    frame = pd.DataFrame({"y": np.repeat(np.random.default_rng(0).normal(size=40), 10)})
    assert "Last value, a naive forecast, wins" in evaluate(frame, "--metric", "MAE")


def test_a_large_file_is_sampled_and_rows_keep_their_numbers(evaluate):
    frame = pd.DataFrame({"y": np.random.default_rng(0).normal(size=4000)})
    frame.loc[3000:, "y"] += 5
    text = evaluate(frame, "--max-rows", "400")
    assert "400 of the 4,000 rows: the latest" in " ".join(text.split())
    assert re.search(r"Near row 3,00\d: the level of 'y' rises by about (5|4\.[89]|5\.[12])", text)


def test_the_python_that_it_advises_runs_and_the_command_keeps_names_as_text(evaluate, tmp_path):
    name = "-a 'b' $(c)"
    frame = stores().rename(columns={"store": name}).assign(id=[f"u{i}" for i in range(400)])
    text = evaluate(frame, f"--task={name}")
    command, *code = (line[4:] for line in text[text.index("    driftcl run") :].splitlines())
    words = shlex.split(command)
    assert words[:3] == ["driftcl", "run", str(tmp_path / "sorted-table.csv")]
    assert words[3:8] == ["--target", "y", f"--task={name}", "--drop", "id"]
    exec("\n".join(code), names := {})
    assert names["model"].tasks == list("abcd")
    assert names["prediction"] == pytest.approx(frame.y.iloc[-1], abs=5)


@pytest.mark.parametrize("flags", [[], ["--task", "store"], ["--time", "day", "--every", "month"]])
def test_the_advised_python_learns_the_rows_in_the_order_that_was_scored(evaluate, flags):
    frame = stores().query("day < '2024-01-21'").iloc[::-1]
    text = evaluate(frame, *flags)
    code = textwrap.dedent(text[text.index("    import driftcl") :]) + "    days.append(x['day'])"
    exec(code, names := {"days": []})
    assert names["days"] == sorted(frame.day)


def test_a_category_of_digits_gets_no_advice_for_python(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("zip,y\n" + "01067,1.5\n10115,2\n" * 10)
    assert main(["evaluate", str(tmp_path / "t.csv"), "--target", "y"]) == 0
    out, err = capsys.readouterr()
    assert ("Categories: zip." in out, err) == (True, "")


def test_the_advised_python_has_the_calendar_and_the_periods_that_the_models_had(evaluate):
    frame = pd.DataFrame({"unix": 1704067200 + 6 * 3600 * np.arange(20), "y": np.arange(20) / 7})
    text = evaluate(frame, "--time", "unix", "--every", "day")
    exec(textwrap.dedent(text[text.index("    import driftcl") :]), names := {})
    assert "--time unix" in text
    assert names["x"] == {"unix": pd.Timestamp("2024-01-05 18:00Z")}
    assert names["model"].tasks == [f"2024-01-0{day}" for day in range(1, 6)]


def test_the_advised_command_reads_every_row_of_a_column_that_only_begins_as_dates(
    evaluate, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"due": ["2024-01-31", "open", "late", "open"] * 5, "y": range(20)})
    command = re.search(r"    driftcl (run .*)", evaluate(frame))[1]
    assert main([*shlex.split(command), "--strict"]) == 0


@pytest.mark.parametrize("y", [[2.5], ["a", "b"], [2.5] * 50, list(range(30))])
def test_tiny_and_constant_tables_get_an_answer(evaluate, y):
    assert re.search(
        "too few rows to tell|nothing to test|sorted by", evaluate(pd.DataFrame({"y": y}))
    )


def test_a_flag_overrides_the_guess(evaluate):
    frame = table(n=20).assign(y=lambda f: 1 * (f.y > 0))
    assert evaluate(frame).startswith("Classification")
    assert evaluate(frame, "--regress").startswith("Regression")


def test_text_is_split_into_words_and_ids_are_left_out(evaluate):
    frame = pd.DataFrame({"y": np.random.default_rng(0).choice(["up", "down"], 300)})
    frame = frame.assign(
        note=[f"note {i} says {y}" for i, y in enumerate(frame.y)], id=[f"u{i}" for i in range(300)]
    )
    assert re.search(r"(?s)Text: note.*differs: id.*Adaptive +(1|0\.9)", evaluate(frame))


@pytest.mark.slow
def test_the_json_is_the_same_in_every_process(tmp_path):
    table(n=120).to_csv(path := tmp_path / "table.csv", index=False)
    command = [sys.executable, "-m", "driftcl", "evaluate", path, "--target=y", "--json"]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"
    )
    assert first == second
    assert json.loads(first)["rows"] == 120
    assert json.loads(first)["drift"]["changes"]
    assert list(json.loads(first)["results"][0]) == ["model", "ge", "fe", "prequential"]


def test_the_report_stands_alone_and_keeps_names_as_text(evaluate, tmp_path):
    frame = table(n=200).rename(columns={"moving": HOSTILE})
    frame = frame.assign(shop="<img>$" + frame.shop)
    evaluate(frame, "--task", "shop", "--report", str(tmp_path / "report.html"))
    tags, texts, parser = [], [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert texts[texts.index("Drift") + 1] == HOSTILE  # the feature that drifts most
    assert {"Forecast against actual", "What changes", "Late", "River ARFRegressor"} <= set(texts)
    assert any(text.startswith("The data drifts") for text in texts)
    sources = [attributes["src"] for tag, attributes in tags if tag == "img"]
    pictures = [base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources]
    drawn = {text for picture in pictures for text in ElementTree.fromstring(picture).itertext()}
    assert {HOSTILE, "<img>$a"} <= drawn


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--task", "shops"], "did you mean 'shop'"),
        (["--time", "shop"], "is not a date"),
        (["--every", "week"], "needs --time"),
        (["--task", "shop", "--every", "10"], "give one of them"),
        (["--metric", "F1"], "for a regression: RMSE, MAE"),
        (["--delay", "-1"], "--delay"),
        (["--delay", "300"], "at most half of the 400 rows"),
        (["--horizon", "3"], "give that too"),
        (["--offset", "colour"], "--offset needs numbers"),
        (["--text", "color"], "did you mean 'colour'"),
        (["--max-rows", "0"], "--max-rows"),
        (["--classify"], "limit of 256 classes"),
        (["--report", "no/such/folder/report.html"], "cannot be written"),
    ],
)
def test_mistakes_get_a_message_and_status_2(evaluate, flags, message):
    assert message in evaluate(table(), *flags, status=2)


def chain(n_stores=12, n_days=230):
    """Sales by day, with a weekly pattern and a shock on each day that all stores share."""
    random, days = np.random.default_rng(1), pd.date_range("2024-01-01", periods=n_days)
    frame = pd.DataFrame({"day": days.repeat(n_stores), "store": [*range(n_stores)] * n_days})
    frame["promo"] = random.integers(2, size=len(frame))
    level = (100 + 10 * frame.store) * (1 + 0.3 * (frame.day.dt.day_of_week > 4)) + 30 * frame.promo
    return frame.assign(
        y=level + random.choice([-10, 10], n_days).repeat(n_stores) + random.normal(size=len(frame))
    )


def scores_of(found):
    return {result["model"]: result["prequential"] for result in found["results"]}


@pytest.mark.slow
@pytest.mark.parametrize("horizon", [None, 14])
def test_no_model_sees_a_label_of_the_same_time_and_the_advice_holds(
    evaluate, horizon, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    frame = chain()
    past, later = frame[:-168], frame[-168:]
    flags = ["--task=store", "--time=day", "--json", *[f"--horizon={horizon}"] * bool(horizon)]
    found = json.loads(evaluate(past, *flags))
    scores = scores_of(found)
    assert min(scores.values()) > 9  # the shared shock cannot be known
    assert max(scores["driftcl Boosted"], scores["LightGBM, refitted"]) < 14
    if not horizon:
        week_before = past.y.diff(7 * 12)[len(past) // 2 :]
        assert scores["Seasonal naive"] == pytest.approx((week_before**2).mean() ** 0.5)
    command = shlex.split(found["command"])[1:]
    assert main(command) == 0
    later.assign(y=None).to_csv("later.csv", index=False)
    capsys.readouterr()
    assert main(["run", "later.csv", *command[2:]]) == 0
    errors = [json.loads(it)["prediction"] for it in capsys.readouterr().out.splitlines()] - later.y
    promised = scores[found["gain"]["model"]]
    assert (errors**2).mean() ** 0.5 == pytest.approx(promised, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(("bias", "verdict"), [(0, "It is a tie"), (1, "Switch")])
def test_the_answer_is_against_the_incumbent_if_there_is_one(evaluate, bias, verdict):
    frame = table(drifts=False, n=1600)
    frame["old"] = frame.still + frame.moving + bias
    found = json.loads(evaluate(frame, "--offset=OLD", "--monotone=still=1", "--json"))
    assert found["answer"].startswith(verdict)
    assert found["gain"]["rival"] == "Your model"
    assert found["gain"]["share"] == pytest.approx(1 - 0.3 / np.hypot(0.3, bias), abs=0.03)
    assert "--offset old --monotone still=1 --model boosted" in found["command"]


@pytest.mark.slow
def test_an_offset_is_the_probability_of_the_second_class_though_the_first_is_rare(evaluate):
    frame = table(drifts=False, n=1600)
    frame["old"] = 1 / (1 + np.exp(-3 - 2 * frame.still))
    frame["y"] = np.where(np.random.default_rng(1).random(1600) < frame.old, "yes", "no")
    scores = scores_of(json.loads(evaluate(frame, "--offset=old", "--metric=LogLoss", "--json")))
    assert scores["driftcl Boosted"] == pytest.approx(scores["Your model"], rel=0.03)
    assert scores["Your model"] < 0.8 * scores["Majority class"]


def test_a_sample_that_is_short_for_its_delay_gets_no_verdict(evaluate):
    frame = pd.DataFrame({"x": np.arange(1000) % 7, "y": np.arange(1000) ** 2 % 11 < 5})
    text = " ".join(evaluate(frame, "--max-rows=400", "--delay=50").split())
    assert "too short to tell for labels that are 50 rows late. Raise --max-rows" in text
    assert "say little" not in text


def test_without_lightgbm_it_says_how_to_get_it(evaluate, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "'compare' extra" in " ".join(evaluate(table(n=200)).split())


def test_a_missing_file_gets_a_message(capsys):
    assert main(["evaluate", "nowhere.csv", "--target", "y"]) == 2
    assert "nowhere.csv: No such file" in capsys.readouterr().err


def test_a_missing_date_beside_targets_that_are_na(evaluate):
    frame = table(n=60).astype({"y": object})
    frame["day"] = pd.date_range("2024-01-01", periods=60)
    frame.loc[7, "day"], frame.loc[[3, 4], "y"] = None, "NA"
    assert "2 of 60 rows have no 'y'" in " ".join(evaluate(frame).split())


def test_a_huge_target_is_read_as_the_learners_read_it(evaluate):
    frame = table(n=60)
    huge, bounded = (frame.assign(y=frame.y.mask(frame.index == 30, y)) for y in (1e200, 1e50))
    assert evaluate(huge, "--json") == evaluate(bounded, "--json")


@pytest.mark.slow
def test_rows_that_lack_the_incumbents_prediction_count_for_no_model(evaluate):
    frame = table(drifts=False, n=1600)
    frame["old"] = (frame.still + frame.moving).mask(frame.index % 10 == 0)
    found = json.loads(evaluate(frame, "--offset=old", "--json"))
    assert found["answer"].startswith("It is a tie")
    errors = (frame.y - frame.old)[800:]
    assert scores_of(found)["Your model"] == pytest.approx((errors**2).mean() ** 0.5)


def test_an_offset_that_is_the_probability_of_the_other_class_is_refused(evaluate):
    frame = table(drifts=False)
    frame["old"] = 1 / (1 + np.exp(-2 * frame.still))
    frame["y"] = np.where(np.random.default_rng(1).random(400) < frame.old, "churn", "stay")
    assert "must be the probability of 'stay'" in evaluate(frame, "--offset=old", status=2)


def test_words_are_split_as_the_advised_learner_splits_them(evaluate):
    frame = table(drifts=False)
    grades = np.random.default_rng(1).choice(list("AB"), 400)
    frame = frame.assign(note=[f"grade {it}" for it in grades], y=frame.y + 5 * (grades == "A"))
    assert scores_of(json.loads(evaluate(frame, "--text=note", "--json")))["driftcl Boosted"] < 0.5


def test_a_horizon_as_long_as_the_file_is_refused(evaluate):
    frame = table().assign(day=pd.date_range("2024-01-01", periods=400))
    assert "shorten --horizon" in evaluate(frame, "--time=day", "--horizon=400", status=2)
