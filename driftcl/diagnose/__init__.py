"""What `driftcl evaluate` does: should I switch, and does the file drift?

`_table` orders and samples the rows. `_drift_test` tests their order, and `_summary` puts its
result into words. `_comparison` runs the models on a `_schedule`, `_advice` chooses by the `_gain`,
and `_report` is the page.
"""

DEFAULT_TASKS = 10  # equal parts of a file that names no tasks
