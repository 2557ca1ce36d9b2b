"""What a replay learner keeps: one budget of rows, and a policy for the long-term share."""

from driftcl.memory._balanced import ClassBalanced, TaskBalanced
from driftcl.memory._dual import DualMemory
from driftcl.memory._gss import GSS
from driftcl.memory._herding import Herding
from driftcl.memory._policy import Reservoir
from driftcl.memory._shapley import ASERUpdate

__all__ = [
    "GSS",
    "ASERUpdate",
    "ClassBalanced",
    "DualMemory",
    "Herding",
    "Reservoir",
    "TaskBalanced",
]
