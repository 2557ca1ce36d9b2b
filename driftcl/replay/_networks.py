"""Networks in NumPy. A `Network` describes one; `Layers` holds its weights and runs it."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from driftcl._native.rows import Reader, Row
from driftcl.core._arrays import extended, inner, padded, stacked
from driftcl.core._checks import check_choice, check_count
from driftcl.core._state import Part

# Inputs and targets are cut to this size, which keeps single precision from overflowing.
LARGEST_INPUT = 1e9
SLICE = 30_000  # weights


@dataclasses.dataclass
class Pass:
    """One forward pass: what each layer was given, and what the last one gave."""

    activations: list[Any]
    outputs: Any
    graph: Any = None  # PyTorch's

    @property
    def features(self) -> Any:
        """φ(x), the input of the last layer."""
        return self.activations[-1]


@dataclasses.dataclass(frozen=True)
class StepSize:
    """A learning rate, with limits that stop one bad batch from making the weights diverge."""

    lr: float
    l2: float
    max_step: float  # the most that lr × ‖gradient‖ may be
    max_decrease: float = math.inf  # of the loss, to first order: lr × ‖gradient‖²

    def rate(self, squared_norm: float) -> float:
        if not squared_norm:
            return self.lr
        return min(
            self.lr, self.max_step / math.sqrt(squared_norm), self.max_decrease / squared_norm
        )


class Layers:
    """Dense layers with ReLU between them. Inputs and outputs may be added at any time."""

    def __init__(self, hidden: Sequence[int], dtype: Any, has_bias: bool = True) -> None:
        self.dtype = np.dtype(dtype)
        self.has_bias = has_bias
        sizes = [0, *hidden, 0]
        self.weights = [np.zeros(shape, dtype) for shape in itertools.pairwise(sizes)]
        self.biases = [np.zeros(size, dtype) for size in sizes[1:]]

    def reader(self, max_features: int, notices: Any) -> Reader:
        return Reader(max_features, notices, keeps_zeros=True)

    def input_of(self, reader: Reader, row: Row) -> Any:
        """The row just read, in the form in which it is stored."""
        return reader.dense(row, LARGEST_INPUT, self.dtype.itemsize == 4)

    def batch(self, rows: Sequence[Any]) -> Any:
        return stacked(rows, len(self.weights[0]))

    @property
    def n_outputs(self) -> int:
        return len(self.biases[-1])

    def grow(self, row: Any, n_outputs: int, random: np.random.Generator) -> None:
        """Make room for the features of `row`, and for this many outputs.

        A new input's weights are zero, and a new output starts from the last one.
        """
        if (len(row), n_outputs) != (len(self.weights[0]), self.n_outputs):
            self._grow(len(row), n_outputs, random)

    def _grow(self, n_inputs: int, n_outputs: int, random: np.random.Generator) -> None:
        is_new = not self.n_outputs
        self.weights[0] = padded(self.weights[0], (n_inputs, self.weights[0].shape[1]))
        if is_new:
            self.weights[-1] = np.zeros((len(self.weights[-1]), n_outputs), self.dtype)
            self.biases[-1] = np.zeros(n_outputs, self.dtype)
            # A single output may start at zero: there are no others for it to differ from.
            fresh = [(weights, 1.0) for weights in self.weights[: None if n_outputs > 1 else -1]]
        elif n_outputs > self.n_outputs:
            extra = self.n_outputs - 1
            self.weights[-1] = extended(self.weights[-1], n_outputs)
            self.biases[-1] = extended(self.biases[-1], n_outputs)
            # Exact copies would pull the hidden layer the same way, and be slow to separate.
            fresh = [(self.weights[-1][:, extra:-1], 2.0)]
        else:
            return
        for weights, gain in fresh if len(self.weights) > 1 else ():  # He's initialisation
            weights += random.normal(0, gain * math.sqrt(2 / max(len(weights), 1)), weights.shape)

    def forward(self, inputs: Any, random: np.random.Generator | None = None) -> Pass:
        """`random` is given only for a pass that trains."""
        activations = [np.asarray(inputs, self.dtype)]
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            activations.append(np.maximum(activations[-1] @ weights + biases, 0))
        outputs = activations[-1] @ self.weights[-1] + self.biases[-1]
        return Pass(activations, outputs.astype(np.float64))

    def infer(self, inputs: Any) -> Pass:
        """A pass that will not be differentiated."""
        return self.forward(inputs)

    def deltas(self, done: Pass, d_outputs: Any, d_features: Any = 0.0) -> list[Any]:
        """The gradient with respect to each layer's output, before its ReLU."""
        deltas = [d_outputs.astype(self.dtype)]
        for layer in range(len(self.weights) - 1, 0, -1):
            above = deltas[0] @ self.weights[layer].T
            above += d_features
            above *= done.activations[layer] > 0
            deltas.insert(0, above)
            d_features = 0.0
        return deltas

    def gradient(self, done: Pass, d_outputs: Any, d_features: Any = 0.0) -> list[Any]:
        """The gradient with respect to each of `parameters`."""
        return self._outer(done.activations, self.deltas(done, d_outputs, d_features))

    def squared_gradients(self, inputs: Any, done: Pass, d_outputs: Any) -> list[Any]:
        """The sum over rows of the square of each row's own gradient."""
        squares = [
            [np.square(array, dtype=np.float64) for array in arrays]
            for arrays in (done.activations, self.deltas(done, d_outputs))
        ]
        return self._outer(*squares)

    def _outer(self, activations: list[Any], deltas: list[Any]) -> list[Any]:
        for_weights = [given.T @ delta for given, delta in zip(activations, deltas, strict=True)]
        return for_weights + [delta.sum(axis=0) * self.has_bias for delta in deltas]

    def parameters(self) -> list[Any]:
        return self.weights + self.biases

    def apply(self, gradient: list[Any], size: StepSize) -> None:
        """Take a step of SGD. This uses `gradient` up."""
        self._subtract(gradient, size.rate(inner(gradient, gradient)), size)

    def _subtract(self, gradient: list[Any], rate: float, size: StepSize) -> None:
        self._decay(size)
        for parameter, part in zip(self.weights + self.biases, gradient, strict=True):
            part *= rate
            parameter -= part

    def _decay(self, size: StepSize) -> None:
        for weights in self.weights if size.l2 else ():
            weights *= max(1 - size.lr * size.l2, 0.0)

    def descend(self, done: Pass, d_outputs: Any, d_features: Any, size: StepSize) -> None:
        """Do as `apply(gradient(...))`, with two passes fewer over the weights."""
        deltas = self.deltas(done, d_outputs, d_features)
        rate = self._rate(list(zip(done.activations, deltas, strict=True)), size)
        self._decay(size)
        for layer, (given, delta) in enumerate(zip(done.activations, deltas, strict=True)):
            weights, delta = self.weights[layer], rate * delta
            # In slices that stay in the cache between the product and the subtraction.
            rows = max(1, SLICE // weights.shape[1])
            for start in range(0, len(weights), rows):
                weights[start : start + rows] -= given.T[start : start + rows] @ delta
            if self.has_bias:
                self.biases[layer] -= np.add.reduce(delta)

    def _rate(self, factors: list[tuple[Any, Any]], size: StepSize) -> float:
        """The rate for a gradient whose layers are AᵀD, without forming those products."""
        # ‖A‖·‖D‖ is at least ‖AᵀD‖, and mostly shows at once that no limit applies.
        bound = sum((float(np.vdot(A, A)) + len(A)) * float(np.vdot(D, D)) for A, D in factors)
        if math.isfinite(bound) and size.rate(bound) == size.lr:
            return size.lr
        doubles = ((A.astype(np.float64), D.astype(np.float64)) for A, D in factors)
        exact = sum(float(np.vdot(A @ A.T + self.has_bias, D @ D.T)) for A, D in doubles)
        return size.rate(max(exact, 0.0))

    def copy(self) -> Self:
        duplicate = copy.copy(self)
        duplicate.weights = [weights.copy() for weights in self.weights]
        duplicate.biases = [biases.copy() for biases in self.biases]
        return duplicate


class Network(Part):
    _learns_features = True

    def _build(self) -> Layers:
        raise NotImplementedError


class Linear(Network):
    """A linear model, in double precision, that starts from zero.

    Parameters
    ----------
    fit_intercept
        Whether to learn an intercept.
    """

    _learns_features = False

    def __init__(self, fit_intercept: bool = True) -> None:
        self.fit_intercept = bool(fit_intercept)

    def _build(self) -> Layers:
        return Layers((), np.float64, self.fit_intercept)


class MLP(Network):
    """A multi-layer perceptron with ReLU units. Its inputs and classes grow with the stream.

    Parameters
    ----------
    hidden
        The width of the hidden layer, or a tuple with the width of each.
    dtype
        `"float32"` or `"float64"`.
    """

    def __init__(self, hidden: int | Sequence[int] = 256, dtype: str = "float32") -> None:
        self.hidden = tuple(hidden) if isinstance(hidden, Sequence) else hidden
        self.dtype = dtype
        check_choice("dtype", dtype, ("float32", "float64"))
        check_count("the number of hidden layers", len(self._widths()))

    def _widths(self) -> list[int]:
        widths = self.hidden if isinstance(self.hidden, tuple) else (self.hidden,)
        return [check_count("hidden", width) for width in widths]

    def _build(self) -> Layers:
        return Layers(self._widths(), self.dtype)
