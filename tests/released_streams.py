"""The streams that the models in `fixtures/format-1/rich` learnt, and what those models are asked.

The saved files depend on every number here, so add cases and never change one.
"""

import dataclasses
import datetime
import itertools
import json
import math
import random
from collections.abc import Callable
from pathlib import Path

from river import base

import driftcl
from driftcl.keyed import KeyedLearner
from tests.helpers import answer

FOLDER = Path(__file__).parent / "fixtures" / "format-1" / "rich"
CONTINUATION = 400
COLOURS = {"red": 0.0, "green": 1.5, "blue": -1.0, "grey": 0.5}
FREAKS = (-9999.0, 1e6)
VOCABULARY = 280


class Draws:
    """Built on `Random.random` alone, the one method whose sequence Python promises to keep."""

    def __init__(self, seed):
        self.uniform = random.Random(seed).random

    def chance(self, probability):
        return self.uniform() < probability

    def pick(self, choices):
        return choices[int(self.uniform() * len(choices))]

    def bell(self, mean=0.0, deviation=1.0):
        total = self.uniform() + self.uniform() + self.uniform()
        return round(mean + deviation * (2 * total - 3), 4)


def quantity(score):
    return round(50 + 4 * score, 4)


def yes_or_no(score):
    return "yes" if score > 0.5 else "no"


def flag(score):
    return score > 0


def grade(score):
    return (score > -2) + (score > 0.5) + (score > 3)


def visits(*spans):
    """Tasks in blocks of (task, rows). The schedule starts again when it ends."""
    return lambda draws: itertools.cycle([task for task, rows in spans for _ in range(rows)])


def mixed(*tasks):
    return lambda draws: (draws.pick(tasks) for _ in itertools.count())


def shop_rows(seed, schedule, target, weighted=False):
    """Rows of (x, y, weight, task) with every kind of value. Each task has its own concept."""
    draws, concepts = Draws(seed), {}
    for i, task in enumerate(schedule(draws)):
        if task not in concepts:
            concepts[task] = [draws.bell(mean) for mean in (0.0, -1.5, 1.0)]
        level, price_slope, heat_slope = concepts[task]
        price, heat, pressure, late = (draws.bell() for _ in range(4))
        colour, promotion = draws.pick(list(COLOURS)), draws.chance(0.15)
        score = level + price_slope * price + heat_slope * heat + 0.7 * pressure
        score += COLOURS[colour] + 2 * promotion + draws.bell(0, 0.3)
        x = {
            "price": price,
            "kelvin": round(290 + 5 * heat, 4),
            "pressure": round(101_300 + 400 * pressure, 2),
            "discount": round(price / 2 + draws.bell(0, 0.2), 4),
            "colour": colour,
            "day": ("work", "work", "rest")[i % 3],
            "is_open": draws.chance(0.7),
            "version": 3,
        }
        if promotion:
            x["promotion"] = 1.0
        if i >= 200:
            x["volts"] = round(230 + 2 * late, 4)
            score += 0.5 * late
        for name in ("price", "kelvin", "colour"):
            if draws.chance(0.04):
                x[name] = None
        for name in ("pressure", "day"):
            if draws.chance(0.03):
                del x[name]
        if i % 97 == 11:
            x[draws.pick(["price", "kelvin"])] = draws.pick(FREAKS)
        weight = draws.pick([0.0, 1.0, 2.0, 2.0, 3.0, 3.0, 5.0, 12.5]) if weighted else 1.0
        yield x, target(score), weight, task


SHOP = {
    "price": 0.8,
    "kelvin": 286.5,
    "pressure": 101_650.0,
    "discount": 0.3,
    "colour": "green",
    "day": "rest",
    "is_open": True,
    "version": 3,
    "promotion": 1.0,
    "volts": 231.0,
}
SHOP_PROBES = {
    "complete": SHOP,
    "gaps in numbers": SHOP | {"price": None, "kelvin": math.nan, "promotion": None},
    "gaps in categories": SHOP | {"colour": None, "day": None},
    "absent keys": {"price": -1.1, "colour": "blue"},
    "empty": {},
    "unseen": SHOP | {"colour": "mauve", "stock": 7.0},
    "high freaks": SHOP | {"price": 1e9, "pressure": 1e12, "version": 4},
    "low freaks": SHOP | {"discount": -1e9, "kelvin": 0.0, "promotion": -50.0},
}


def concept_rows(seed, span, target):
    """Rows without ids, whose concept jumps every `span` rows among twelve that take turns."""
    draws = Draws(seed)
    concepts = [[draws.bell(0, 2) for _ in range(4)] for _ in range(12)]
    for i in itertools.count():
        level, slope_u, slope_v, effect = concepts[i // span % len(concepts)]
        u, v, side = draws.bell(), draws.bell(), draws.pick(["left", "right"])
        score = level / 2 + slope_u * u + slope_v * v + effect * (side == "left")
        x = {"u": u, "v": round(40 + v, 4), "side": side}
        yield x, target(score + draws.bell(0, 0.2)), 1.0, None


CONCEPT_PROBES = {
    "complete": {"u": 0.4, "v": 39.2, "side": "left"},
    "gaps": {"u": None, "v": None, "side": None},
    "absent keys": {"u": -0.7},
    "unseen": {"u": 0.4, "v": 39.2, "side": "middle", "t": 2.0},
    "freaks": {"u": 1e9, "v": 0.0, "side": "right"},
}


def word_rows(seed, schedule, target, starts_wide):
    """Counts of a few words out of many, some common and most rare."""
    draws = Draws(seed)
    effects = [draws.bell() for _ in range(VOCABULARY)]
    for i, task in enumerate(schedule(draws)):
        words = [int(VOCABULARY * draws.uniform() * draws.uniform()) for _ in range(5)]
        words += [draws.pick(range(VOCABULARY)), draws.pick(range(6))]
        if starts_wide and i == 0:
            words = range(VOCABULARY - 10)
        length = draws.bell()
        score = 2 * length + (1.5 if task == "news" else -1.5) + draws.bell(0, 0.3)
        x = {"length": None if draws.chance(0.03) else round(500 + 20 * length, 2)}
        for word in words:
            x[f"w{word}"] = x.get(f"w{word}", 0) + 1
            score += effects[word]
        yield x, target(score), 1.0, task


WORDS = {"length": 512.0, "w0": 2, "w3": 1, "w90": 1, "w171": 1, "w255": 1}
WORD_PROBES = {
    "complete": WORDS,
    "every word": {"length": 490.0} | {f"w{word}": 1 for word in range(VOCABULARY)},
    "gaps": WORDS | {"length": None, "w3": None, "w171": None},
    "absent keys": {"w200": 1},
    "unseen": WORDS | {"novel": 1},
    "freaks": WORDS | {"length": 0.0, "w0": 1e6, "w255": -1e6},
}


@dataclasses.dataclass(frozen=True)
class Case:
    kind: type
    stream: Callable
    n_learnt: int
    probes: dict = dataclasses.field(default_factory=lambda: SHOP_PROBES)
    limits: dict = dataclasses.field(default_factory=dict)

    def rows(self):
        """The rows that the saved model has learnt, and those that follow."""
        rows = list(itertools.islice(self.stream(), self.n_learnt + CONTINUATION))
        return rows[: self.n_learnt], rows[self.n_learnt :]


Regressor, Classifier = driftcl.AdaptiveRegressor, driftcl.AdaptiveClassifier
SEASONS = visits(("north", 300), ("south", 300), ("north", 150), ("east", 400), ("south", 150))
BRANCHES = mixed("north", 7, ("east", 2), datetime.date(2024, 5, 1), None)
THREE_SHOPS = mixed("north", "south", "east")
SHORT_VISITS = visits(("north", 8), ("south", 7), ("north", 185))
MANY_SHOPS = visits(*((f"shop {i}", 120) for i in range(6)))
DESKS = visits(("news", 350), ("sport", 350))

CASES = {
    "returning-regressor": Case(Regressor, lambda: shop_rows(1, SEASONS, quantity, True), 1050),
    "returning-classifier": Case(Classifier, lambda: shop_rows(2, SEASONS, yes_or_no, True), 1200),
    "interleaved-regressor": Case(
        Regressor, lambda: shop_rows(3, BRANCHES, quantity), 1000, limits={"max_dense": 3}
    ),
    "interleaved-classifier": Case(
        Classifier, lambda: shop_rows(4, THREE_SHOPS, grade, True), 1500, limits={"max_dense": 4}
    ),
    "no-block-regressor": Case(
        Regressor, lambda: shop_rows(5, DESKS, quantity), 800, limits={"max_dense": 0}
    ),
    "at-its-limits-regressor": Case(
        Regressor,
        lambda: shop_rows(6, MANY_SHOPS, quantity),
        530,
        limits={"max_features": 11, "max_tasks": 3, "max_concepts": 1},
    ),
    "concepts-regressor": Case(
        Regressor, lambda: concept_rows(7, 150, quantity), 3500, CONCEPT_PROBES
    ),
    "concepts-classifier": Case(
        Classifier, lambda: concept_rows(8, 400, flag), 4200, CONCEPT_PROBES, {"max_concepts": 3}
    ),
    "wide-regressor": Case(
        Regressor,
        lambda: word_rows(9, DESKS, quantity, starts_wide=False),
        900,
        WORD_PROBES,
        {"max_dense": 24, "max_concepts": 2},
    ),
    "wide-classifier": Case(
        Classifier, lambda: word_rows(10, DESKS, flag, starts_wide=True), 900, WORD_PROBES
    ),
    # The released regressor answers wildly if a reading is absent within its first 32 rows, which
    # would leave no bound worth testing. No such row is scored under these seeds.
    "young-regressor": Case(Regressor, lambda: shop_rows(18, SHORT_VISITS, quantity, True), 25),
    "young-classifier": Case(Classifier, lambda: shop_rows(12, SHORT_VISITS, grade), 31),
    "one-row-classifier": Case(Classifier, lambda: shop_rows(13, DESKS, yes_or_no), 1),
    "untrained-regressor": Case(Regressor, lambda: shop_rows(22, DESKS, quantity), 0),
    "untrained-classifier": Case(Classifier, lambda: shop_rows(15, DESKS, yes_or_no), 0),
    "run": Case(Regressor, lambda: shop_rows(16, SEASONS, quantity), 700),
    "keyed": Case(Regressor, lambda: shop_rows(17, THREE_SHOPS, quantity), 600),
}
PICKLED = ["returning-classifier", "young-regressor"]


def as_records(rows, start=0):
    return [x | {"y": y, "shop": task, "t": t} for t, (x, y, _, task) in enumerate(rows, start)]


def run_arguments(folder, rows):
    """Write the input of `driftcl run`, and give the arguments that serve it."""
    lines = [json.dumps(x | {"y": y, "shop": task}) + "\n" for x, y, _, task in rows]
    (folder / "sales.jsonl").write_bytes("".join(lines).encode())
    files = [f"--checkpoint={folder / 'run.driftcl'}", str(folder / "sales.jsonl")]
    return ["run", "--target=y", "--task=shop", *files]


def keyed_learner():
    return KeyedLearner(Regressor(), order="t", target="y", features=list(SHOP), task="shop")


def answers(model, probes):
    """All that the model says, as {question: {task: a list of numbers}}, and the names in it."""
    tasks = {"None": None, "SHARED": driftcl.SHARED, "unseen": "never seen"}
    tasks |= {repr(task): task for task in model.tasks}
    is_classifier = isinstance(model, base.Classifier)
    classes = model._classes_by_output() if is_classifier else None  # the released order
    labels = [{"label": label} for label in classes or ()] if len(classes or ()) > 2 else [{}]
    features = list(model.coefficients(**labels[0]))

    def predictions(x, task):
        if classes is None:
            return [model.predict_one(x, task=task)]
        chances = model.predict_proba_one(x, task=task)
        return [chances[label] for label in classes]

    numbers = {
        question: {name: predictions(x, task) for name, task in tasks.items()}
        for question, x in probes.items()
    }
    for label in labels:
        suffix = f" of {label['label']!r}" if label else ""
        numbers[f"intercept{suffix}"] = {
            name: [model.intercept(task, **label)] for name, task in tasks.items()
        }
        numbers[f"coefficients{suffix}"] = {
            name: list(map(model.coefficients(task, **label).__getitem__, features))
            for name, task in tasks.items()
        }
    names = {"tasks": repr(model.tasks), "classes": repr(classes), "features": features}
    return {"names": names, "numbers": numbers}


def is_scored(x):
    """A row with a freak value is learnt, but its error is luck and would drown the others."""
    return not any(value in FREAKS for value in x.values())


def absolute_errors(predictions, rows):
    pairs = zip(predictions, rows, strict=True)
    return [abs(prediction - y) for prediction, (x, y, *_) in pairs if is_scored(x)]


def losses(model, rows):
    """Test, then train: the absolute errors, or the log losses of labels that were known."""
    predictions = []
    for x, y, weight, task in rows:
        predictions.append(answer(model, x, task))
        model.learn_one(x, y, w=weight, task=task)
    if not isinstance(model, base.Classifier):
        return absolute_errors(predictions, rows)
    pairs = zip(predictions, rows, strict=True)
    return [-math.log(chances[y]) for chances, (x, y, *_) in pairs if y in chances and is_scored(x)]
