# What Python code uses by name. The schemas in state/ reach the forests' fields by their paths.

from typing import Any

import numpy.typing as npt

from driftcl._native.rows import Buffer, Table

MAX_LEAVES: int
MAX_STORED_ENTRIES: int
MISSING_BIN: int
N_BINS: int

class TreeRow: ...

class Tree:
    n_nodes: int
    node_buffer: Buffer
    values: Table
    weights: Table
    def __init__(self, max_leaves: int, n_outputs: int) -> None: ...
    def split(self, leaf: int, column: int, threshold: float, mask: int) -> int: ...

class RowStore:
    size: int
    n_columns: int
    def row(self, place: int) -> TreeRow: ...

class ReservoirForest:
    store: RowStore

class TreeShapley:
    mean: float
    def __init__(self, trees: list[Tree], players: Any, n_players: int, factors: Any) -> None: ...
    def values(self, row: TreeRow) -> npt.NDArray[Any]: ...

def attribute(
    trees: list[Tree], rows: list[TreeRow], n_columns: int, n_outputs: int
) -> npt.NDArray[Any]: ...
