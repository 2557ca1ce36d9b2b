"""Each loss against a value worked out another way, and its gradient against finite differences."""

import math

import numpy as np
import pytest
from river.optim import losses

from driftcl.core._losses import binary_loss, regression_loss
from driftcl.replay._criteria import cross_entropy, of_margin, weighted
from driftcl.replay._networks import Layers, StepSize
from driftcl.replay._strategies import agem, derpp, erace, ewc, icarl, scr

RANDOM = np.random.default_rng(0)
OUTPUTS, SHARES = RANDOM.normal(size=(6, 4)), RANDOM.random(6)
Y = np.array([0, 1, 1, 0, 2, 2])
RECORDS = [RANDOM.normal(size=width) for width in (2, 3, 4, 4, 2, 4)]
SOFT = RANDOM.random((6, 4))
OBJECTIVES = {
    "cross-entropy": lambda out: weighted(*cross_entropy(out, Y), SHARES),
    "ER-ACE": lambda out: erace.objective(out, Y, SHARES, 3, [0, 1]),
    "DER": lambda out: derpp.distillation(out, RECORDS, SHARES),
    "iCaRL": lambda out: icarl.objective(out, SOFT, SHARES),
    "SCR": lambda out: scr.objective(out, Y, SHARES, 0.3),
}


def finite_differences(function, array):
    gradient = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        kept, values = array[index], []
        for step in (1e-6, -1e-6):
            array[index] = kept + step
            values.append(function())
        array[index], gradient[index] = kept, (values[0] - values[1]) / 2e-6
    return gradient


@pytest.mark.parametrize("objective", OBJECTIVES.values(), ids=OBJECTIVES)
def test_gradients_of_the_strategies(objective):
    outputs = OUTPUTS.copy()
    expected = finite_differences(lambda: objective(outputs)[0], outputs)
    assert objective(outputs)[1] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    "loss",
    [
        losses.Squared(),
        losses.Huber(0.5),
        losses.Absolute(),
        losses.Quantile(0.2),
        losses.Log(),
        losses.Hinge(),
    ],
    ids=str,
)
def test_gradients_of_rivers_losses(loss):
    ours = (binary_loss if isinstance(loss, losses.BinaryLoss) else regression_loss)(loss)
    outputs, y = OUTPUTS[:, :1].copy(), Y % 2
    expected = finite_differences(lambda: of_margin(ours, outputs, y)[0].sum(), outputs)
    assert of_margin(ours, outputs, y)[1] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("hidden", [(), (5,), (5, 3)])
def test_gradients_of_the_networks(hidden):
    network, X = Layers(hidden, float), RANDOM.normal(size=(6, 3))
    network.grow(X[0], 4, RANDOM)
    for parameter in network.parameters():
        parameter += RANDOM.normal(size=parameter.shape)

    def loss():
        done = network.forward(X)
        return OBJECTIVES["cross-entropy"](done.outputs)[0] + 0.5 * np.sum(done.features**2)

    done = network.forward(X)
    d_outputs = OBJECTIVES["cross-entropy"](done.outputs)[1]
    gradient = network.gradient(done, d_outputs, done.features)
    for parameter, part in zip(network.parameters(), gradient, strict=True):
        assert part == pytest.approx(finite_differences(loss, parameter), abs=1e-5)
    by_row = [network.gradient(network.forward(X[[i]]), d_outputs[[i]]) for i in range(6)]
    for k, squares in enumerate(network.squared_gradients(X, done, d_outputs)):
        assert squares == pytest.approx(sum(row[k] ** 2 for row in by_row))
    other, size = network.copy(), StepSize(lr=0.1, l2=0.2, max_step=0.01)
    network.descend(done, d_outputs, done.features, size)
    other.apply(gradient, size)
    for first, second in zip(network.parameters(), other.parameters(), strict=True):
        assert first == pytest.approx(second)


def test_er_ace_spares_absent_classes_from_new_rows_only():
    gradient = OBJECTIVES["ER-ACE"](OUTPUTS)[1]
    assert not gradient[:3, 2:].any()
    assert gradient[3:].all()
    assert erace.objective(np.zeros((1, 4)), Y[:1], np.ones(1), 1, [0, 1])[0] == math.log(2)


def test_der_averages_over_classes_and_reads_new_ones_from_the_spare_output():
    loss, _ = derpp.distillation(np.array([[1.0, 2.0, 3.0]]), [np.array([0.0, 1.0])], np.ones(1))
    assert loss == pytest.approx((1 + 1 + 4) / 3)


def test_icarl_sums_sigmoid_losses_over_classes():
    assert icarl.objective(np.zeros((1, 3)), np.eye(3)[:1], np.ones(1))[0] == pytest.approx(
        3 * math.log(2)
    )


def test_scr_equals_the_formula_and_survives_a_low_temperature():
    z, total = OUTPUTS / np.linalg.norm(OUTPUTS, axis=1, keepdims=True), 0.0
    for i in range(6):
        others = [a for a in range(6) if a != i]
        total += SHARES[i] * math.log(sum(math.exp(z[i] @ z[a] / 0.3) for a in others))
        total -= SHARES[i] * np.mean([z[i] @ z[a] / 0.3 for a in others if Y[a] == Y[i]])
    assert OBJECTIVES["SCR"](OUTPUTS)[0] == pytest.approx(total)
    assert np.isfinite(scr.objective(OUTPUTS * [[0], *[[1]] * 5], Y, SHARES, 1e-4)[1]).all()


@pytest.mark.parametrize(
    ("reference", "expected"), [((1, 1), (1, 0)), ((-1, 1), (0.5, 0.5)), ((0, 0), (1, 0))]
)
def test_agem_projects_over_all_layers_at_once(reference, expected):
    layers = [list(np.array(vector, float)[:, None]) for vector in ((1, 0), reference)]
    assert tuple(np.concatenate(agem.project(*layers))) == expected


@pytest.mark.parametrize("importance", [0.0, 2.0, 1e12])
def test_ewcs_step_is_the_implicit_one(importance):
    theta, anchor, gradient, lr = 3.0, 1.0, 0.5, 0.1
    expected = (theta - lr * gradient + lr * importance * anchor) / (1 + lr * importance)
    assert theta - lr * ewc.penalised(gradient, theta, anchor, importance, lr) == pytest.approx(
        expected
    )
