"""Serve a learner: predict rows, join late labels to them, learn, score and save.

`_service` does that for one row, with `_join` and `_scorecard`, and has no I/O of its own.
`_runner` feeds it from a file or a pipe. `_status` describes a checkpoint.
"""
