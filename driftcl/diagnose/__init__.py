"""What `driftcl evaluate` does: does a file drift, and which model should run on it?

`_table` orders and samples the rows. `_drift_test` tests their order, and `_summary` puts its
result into words. `_comparison` runs the models, `_advice` chooses one, and `_report` is the page.
"""

DEFAULT_TASKS = 10  # equal parts of a file that names no tasks
