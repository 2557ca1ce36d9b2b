"""What an arbitrary River model accepts, seen through its pipelines and wrappers."""

from __future__ import annotations

import inspect
from typing import Any

from river import base, compose, ensemble, multiclass


def _accepts(method: Any, keyword: str) -> bool:
    parameters = inspect.signature(method).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def takes(model: Any, keyword: str) -> bool:
    """Whether this keyword of `learn_one` reaches a learner that names it."""
    if isinstance(model, compose.Pipeline):
        return takes(model[-1], keyword)
    if keyword in inspect.signature(model.learn_one).parameters:
        return True
    if isinstance(model, ensemble.SRPRegressor | ensemble.SRPClassifier):
        return False  # these accept any keyword and drop it
    if _accepts(model.learn_one, keyword) and isinstance(model, base.Wrapper):
        return takes(model._wrapped_model, keyword)
    return False


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, compose.Pipeline) else model


def transformed(model: Any, x: Any) -> Any:
    """A row as the last step gets it when the model predicts."""
    if not isinstance(model, compose.Pipeline):
        return x
    for step in list(model.steps.values())[:-1]:
        x = step.transform_one(x)
    return transformed(model[-1], x)


def takes_task(model: Any) -> bool:
    return takes(model, "task") and _accepts(last_step(model).predict_one, "task")


def task_column(model: Any) -> Any:
    """That of a learner inside a wrapper, which may drop `task=` or give it to another row."""
    if not issubclass(type(step := last_step(model)), base.Wrapper):
        return None
    inner = last_step(step._wrapped_model)
    own = vars(inner).get("task_column")
    return task_column(inner) if own is None else own


def flush(model: Any) -> None:
    """Call `flush()` on a model, or on the learners inside it."""
    if isinstance(model, compose.Pipeline):
        inner = list(model.steps.values())
    elif hasattr(model, "flush"):
        return model.flush()
    elif isinstance(model, multiclass.OneVsRestClassifier | multiclass.OneVsOneClassifier):
        inner = list(model.classifiers.values())
    elif isinstance(model, base.Ensemble):
        inner = list(model.models)
    else:
        inner = [model._wrapped_model] if isinstance(model, base.Wrapper) else []
    for part in inner:
        flush(part)
