"""Inputs for single stages. A stage checks no sizes, so these make all the room that it needs."""

import numpy as np

from driftcl._native.models import Loss, Preprocessor, _transform
from driftcl._native.rows import (
    FeatureVector,
    Indices,
    Moments,
    RawReader,
    Row,
    Table,
    UpdateDirection,
)
from driftcl.core._notices import Notices
from driftcl.inputs._features import display_names
from driftcl.state._fields import Size, dump, load

NEW, RUNNING, RETURNING = range(3)  # a task's situations
UNSEEN_ROW, FIRST_TASK_ROW = 1, 2  # of a task's tables


def table(cells):
    cells = np.asarray(cells, float).reshape(len(cells), -1)
    made = Table(*cells.shape)
    made.array[:] = cells
    return made


def indices(cells):
    made = Indices(len(cells))
    made.flat[:] = cells
    return made


def vector(values=(), sparse=None):
    """The intercept and these values: dense, or those of the `sparse` features."""
    x, size = FeatureVector(), len(values) + 1
    x.reserve(size)
    x.values.flat[1:size], x.observed.flat[:size] = values, 1.0
    x.indices.flat[1:size] = range(1, size) if sparse is None else sparse
    x.size, x.n_dense = size, size if sparse is None else 1
    return x


def direction_of(x):
    """For features that are uncorrelated and standard, it is the vector itself."""
    direction, u = UpdateDirection(), x.values.flat[: x.size]
    direction.steps.reserve(x.size)
    direction.steps.flat[: x.size], direction.leverage = u, u @ u
    return direction


def moments_of(n_features, mean=0.0, variance=1.0):
    moments = Moments()
    for position in range(1, n_features + 1):
        moments.restart(position, mean, variance)
    return moments


def loss_for(n_classes=None):
    loss = Loss(n_classes is None)
    loss.resize(1 if n_classes is None else n_classes - 1)
    return loss


def class_scores(raw):
    """Scores sum to zero, and the first class has no output of its own."""
    return np.concatenate([-raw.sum(-1, keepdims=True), raw], axis=-1)


def restored(schema, stage, blank, **sizes):
    """Fill a new stage from another's saved state, given the sizes that its schema names."""
    schema = [*(Size(name, lambda _, n=n: n) for name, n in sizes.items()), *schema]
    load(schema, blank, dump(schema, stage))
    np.testing.assert_equal(dump(schema, blank), dump(schema, stage))
    return blank


class Inputs:
    """A reader and its preprocessor."""

    def __init__(self, max_dense=16):
        self.reader, self.row = RawReader(10_000, Notices()), Row()
        self.preprocessor = Preprocessor(self.reader, max_dense)

    def transform(self, x, own=None):
        self.reader.read(x, self.row)
        return self._vector(own)

    def learn(self, x):
        self.reader.read(x, self.row)
        self.reader.add_unknown(self.row)
        self.robust_weight = self.preprocessor.observe(self.row, False)
        self.preprocessor.update_moments(found := self._vector(None))
        return found

    def named(self, x):
        names = display_names(self.reader)
        return {names[x.indices.flat[i]]: x.values.flat[i] for i in range(1, x.size)}

    def _vector(self, own):
        x, marks = FeatureVector(), Indices(self.reader.n_features)
        _transform(self.preprocessor, self.row, own or Moments(), marks, x)
        assert not marks.array.any()
        return x
