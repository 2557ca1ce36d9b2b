"""For `driftcl run` and keyed models: the join of late labels, running losses and Spark's types."""
