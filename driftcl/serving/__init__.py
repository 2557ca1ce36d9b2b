"""Serve a learner: predict rows, join late labels to them, learn, score and save.

`_service` holds a model with its join and its scorecard, and has no I/O of its own. `_runner` feeds
it from a file or a pipe, `_job` is what that saves, and `_status` describes a checkpoint. What is
done for each row is in `_native/serving.pyx`.
"""
