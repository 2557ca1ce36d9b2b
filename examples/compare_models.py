"""Compare generalization and forgetting on the drift paper's related tasks."""

from river import linear_model, metrics, optim

import driftcl
from driftcl import evaluation, replay, streams

sgd = linear_model.LinearRegression(optim.SGD(0.003))
models = {
    "Adaptive": driftcl.AdaptiveRegressor(),
    "Prox": driftcl.ProxRegressor(),
    "River SGD": sgd,
    "River SGD with rehearsal": replay.RehearsalRegressor(sgd),
}
stream = streams.RelatedRegressionTasks(n_tasks=10, task_size=1000, n_features=20, test_size=200)
evaluation.compare(stream, models, metrics.MSE(), task_aware=True)
