"""Score any River model on a stream of tasks: generalization, forgetting and test-then-train."""

from driftcl.evaluation._report import Comparison, Report, Scores
from driftcl.evaluation._run import compare, continual_val_score, iter_continual_val_score

__all__ = [
    "Comparison",
    "Report",
    "Scores",
    "compare",
    "continual_val_score",
    "iter_continual_val_score",
]
