"""Dual-memory replay: a network, a strategy, a retrieval rule and a memory, freely combined."""

from driftcl.replay._augment import Noise
from driftcl.replay._learners import ReplayClassifier, ReplayRegressor
from driftcl.replay._networks import MLP, Linear
from driftcl.replay._rehearsal import RehearsalClassifier, RehearsalRegressor
from driftcl.replay._retrieval import ASER, MIR, Uniform
from driftcl.replay._strategies.agem import AGEM
from driftcl.replay._strategies.base import Strategy
from driftcl.replay._strategies.derpp import DERpp
from driftcl.replay._strategies.er import ER
from driftcl.replay._strategies.erace import ERACE
from driftcl.replay._strategies.ewc import EWC
from driftcl.replay._strategies.finetune import FineTune
from driftcl.replay._strategies.icarl import ICaRL
from driftcl.replay._strategies.scr import SCR
from driftcl.replay._torch import TorchNetwork

__all__ = [
    "AGEM",
    "ASER",
    "ER",
    "ERACE",
    "EWC",
    "MIR",
    "MLP",
    "SCR",
    "DERpp",
    "FineTune",
    "ICaRL",
    "Linear",
    "Noise",
    "RehearsalClassifier",
    "RehearsalRegressor",
    "ReplayClassifier",
    "ReplayRegressor",
    "Strategy",
    "TorchNetwork",
    "Uniform",
]
