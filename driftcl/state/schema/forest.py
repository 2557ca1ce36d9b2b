"""The keys of a forest: its trees and its stored rows."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from driftcl._native.trees import MAX_LEAVES, MAX_STORED_ENTRIES, MISSING_BIN, N_BINS, Tree
from driftcl.state._fields import (
    Access,
    Array,
    Check,
    Count,
    Each,
    Entry,
    Group,
    Length,
    Number,
    Rebuild,
    Size,
    numbers,
)


@dataclasses.dataclass
class _SavedTree:
    """A tree's place, and a bit for each of the latest, newer and older lists that have it there.

    Its links are not saved but made again, so they cannot lead astray.
    """

    place: int = 0
    lists: int = 1
    n_nodes: int = 0
    n_outputs: int = 1
    leaves: Any = ()
    columns: Any = ()
    thresholds: Any = ()
    masks: Any = ()
    values: Any = 0.0
    weights: Any = 0.0


def _lists(ensemble: Any) -> list[Any]:
    return [ensemble.latest, ensemble.newer, ensemble.older]


def _saved(tree: Tree, place: int, lists: int) -> _SavedTree:
    n, nodes = tree.n_nodes, tree.node_buffer.flat[: tree.n_nodes]
    saved = _SavedTree(place, lists, n, tree.values.width, nodes["leaf"], nodes["column"])
    saved.thresholds, saved.masks = nodes["threshold"], nodes["mask"]
    saved.values, saved.weights = tree.values.array[: n + 1], tree.weights.flat[: n + 1]
    return saved


def _trees(ensemble: Any) -> list[_SavedTree]:
    """All but the empty trees that a new forest starts with."""
    return [
        _saved(tree, place, sum((tree is other) << k for k, other in enumerate(trees)))
        for place, trees in enumerate(zip(*[it.trees for it in _lists(ensemble)], strict=True))
        for tree in dict.fromkeys(trees)
        if tree.n_nodes or tree.values.array.any() or tree.weights.flat[0]
    ]


def _rebuild_trees(ensemble: Any, all_saved: list[_SavedTree]) -> None:
    for saved in all_saved:
        tree = Tree(saved.n_nodes + 1, saved.n_outputs)
        nodes = (saved.leaves, saved.columns, saved.thresholds, saved.masks)
        for node in zip(*[np.asarray(field).tolist() for field in nodes], strict=True):
            tree.split(*node)
        tree.values.array[:], tree.weights.flat[:] = saved.values, saved.weights
        for k, trees in enumerate(_lists(ensemble)):
            if saved.lists >> k & 1:
                trees.put(saved.place, tree)


_ENSEMBLE: list[Entry] = [
    Size("trees", lambda ensemble: len(ensemble.latest.trees)),
    Size("last tree", lambda ensemble: len(ensemble.latest.trees) - 1),
    Count("oldest_tree", "oldest", most="last tree"),
    Number("epoch"),
    Each(
        "trees",
        Access(_trees, _rebuild_trees),
        lambda ensemble: _SavedTree(),
        [
            Count("place", most="last tree"),
            Count("lists", least=1, most=7),
            Count("n_nodes", most=MAX_LEAVES - 1, size="nodes"),
            Count("n_outputs", least=1, most="outputs", size="tree outputs"),
            Size("leaves", lambda tree: tree.n_nodes + 1),
            Array("leaves", ("nodes",), dtype=np.uint8),
            Array("columns", ("nodes",), dtype=np.int32, below="forest columns"),
            Array("thresholds", ("nodes",)),
            Array("masks", ("nodes",), dtype=np.uint64),
            Array("values", ("leaves", "tree outputs")),
            Array("weights", ("leaves",)),
        ],
    ),
]


def _has_valid_edges(store: Any) -> bool:
    edges = store.bins.edges.array[: store.n_columns]
    return (edges[:, 1:] >= edges[:, :-1]).all() and (edges[:, MISSING_BIN - 1] == np.inf).all()


def _bin_rows(store: Any) -> None:
    edges = store.bins.edges.array[: store.n_columns]
    store.bins.counts.flat[: len(edges)] = 1 + (edges < np.inf).sum(axis=1)
    for column in range(store.n_columns):
        store.bin_column(column)


def _bins_without_values(store: Any) -> Any:
    return store.binned.array[: store.n_columns, store.n_exact() : store.size]


_BINS = Access(_bins_without_values, lambda it, bins: np.copyto(_bins_without_values(it), bins))


def _has_valid_leaves(forest: Any) -> bool:
    last_leaves = forest.store.leaves.array[:, : forest.store.size].max(axis=1, initial=0)
    return (last_leaves <= [tree.n_nodes for tree in forest.ensemble.latest.trees]).all()


def _has_valid_labels(forest: Any) -> bool:
    n_scores, targets = forest.gradients.n_scores, forest.store.targets.flat[: forest.store.size]
    return n_scores == 1 or bool(np.isin(targets, range(n_scores)).all())


# It needs the size "forest columns".
_FOREST: list[Entry] = [
    Group("", "ensemble", _ENSEMBLE),
    Size("capacity", "capacity"),
    Count(
        "store/size",
        Access(lambda old: old.store.size, lambda new, n: new.store.extend(n, new.capacity)),
        most="capacity",
        size="stored rows",
    ),
    Group(
        "store",
        "store",
        [
            Size("exact rows", lambda store: store.n_exact()),
            Size("binned rows", lambda store: store.size - store.n_exact()),
            Array("values", ("forest columns", "exact rows"), may_be_missing=True),
            Array("bins", ("forest columns", "binned rows"), _BINS, np.uint8, most=MISSING_BIN),
            Array("leaves", ("trees", "stored rows"), dtype=np.uint8),
            Array("targets", ("stored rows",)),
            Array("weights", ("stored rows",)),
            Array("bases", ("stored rows", "outputs")),
            Array("sums", ("stored rows", "outputs")),
            Array("edges", ("forest columns", N_BINS), "bins.edges"),
            Array("binned_at", ("forest columns",)),
            Array("varies", ("forest columns",), below=2),
            Number("rows"),
            Check(_has_valid_edges, "the edges of a column's bins are out of order"),
            Rebuild(_bin_rows),
        ],
    ),
    Check(_has_valid_leaves, "a stored row is in a leaf that does not exist"),
    Check(_has_valid_labels, "a stored row has a label that the model does not know"),
    Array("gains", ("forest columns",), "sampler.gains"),
    Array("doubtful", ("forest columns",), "sampler.doubtful"),
    Count("rows_waited", most=2**30),
]

WINDOW_FOREST: list[Entry] = [
    *_FOREST,
    Size("last row", lambda forest: forest.capacity - 1),
    Count("oldest_row", most="last row"),
]


def _entries(table: str) -> Access:
    """The cells of a table of `StoredFeatures` that are in use, one row after another."""

    def rows(forest: Any) -> Any:
        return getattr(forest.features, table).array[: forest.store.size]

    def in_use(forest: Any) -> Any:
        sizes = forest.features.sizes.array[: forest.store.size]
        return np.arange(forest.features.values.width) < sizes

    def put(forest: Any, cells: Any) -> None:
        rows(forest)[in_use(forest)] = cells

    return Access(lambda forest: rows(forest)[in_use(forest)], put)


def _n_tails(tails: Any) -> int:
    return np.flatnonzero(tails.table.array.any(axis=1)).max(initial=0) + 1


SAMPLE_FOREST: list[Entry] = [
    *_FOREST,
    Rebuild(lambda forest: forest.reservoir.recount(forest.reservoir.n_classes)),
    Size("reservoir classes", "reservoir.n_classes"),
    Array("seen", ("reservoir classes",), "reservoir.seen", least=0, most=2.0**62),
    Check(
        lambda it: (
            it.reservoir.held.flat <= it.reservoir.seen.flat[: it.reservoir.n_classes]
        ).all(),
        "more rows of a class are stored than were seen",
    ),
]

RESERVOIR_FOREST: list[Entry] = [
    *SAMPLE_FOREST,
    Array("features/sizes", ("stored rows",), "features.sizes", below=MAX_STORED_ENTRIES + 1),
    Rebuild(lambda it: it.features.reserve(it.store.size, it.features.sizes.flat.max())),
    Size("entries", lambda forest: forest.features.sizes.flat[: forest.store.size].sum()),
    Array("features/indices", ("entries",), _entries("indices"), np.int32, below="features"),
    Array("features/values", ("entries",), _entries("values")),
    Count("features/last_refreshed", "features.last_refreshed", most=2**30),
    Group(
        "shrinkage",
        "shrinkage",
        [*numbers("factor mean"), Array("offsets", ("scores",), "offsets.scores")],
    ),
    Group(
        "",
        "tails",
        [
            Length("tails", "tails", _n_tails),
            Array("tails", ("tails", 2, 2), "table"),
            Rebuild(lambda tails: setattr(tails, "is_active", tails.table.array[:, 1::2].any())),
        ],
    ),
    Count("last_reviewed", most=2**30),
]
