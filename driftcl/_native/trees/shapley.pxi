# Path-dependent Shapley values (Lundberg et al. 2020). A split on a column that is left out sends
# the row both ways, in proportion to the weight of the training rows. A leaf's share in the result
# is then a product over the players on its path, and each one's Shapley value is an integral of the
# others' factors (Owen 1972), which Gauss's rule gives exactly.

import functools


# On the way to a leaf, over a player's splits
cdef struct PathPlayer:
    Py_ssize_t player
    double cover  # the share of the training rows that went this way
    double follows  # 1 if the row does, and else 0


@functools.cache
def gauss_rule(Py_ssize_t n_points):
    """Points from 0 to 1, and their weights."""
    cdef Table rule = Table(2, n_points)
    points, weights = np.polynomial.legendre.leggauss(n_points)
    rule.array[:] = (points + 1.0) / 2.0, weights / 2.0
    return rule


@cython.final
cdef class TreeShapley:
    """Explains the sum of some trees, whose outputs are combined by `factors`.

    `players` has a number for each column. Columns that share one are left out together.
    """

    cdef list _trees, _covers, _values
    cdef Indices _players
    cdef Py_ssize_t _n_players
    cdef readonly double mean
    cdef Table _rule

    def __init__(self, list trees, players, Py_ssize_t n_players, factors):
        cdef Tree tree
        cdef Table values, covers
        cdef Py_ssize_t depth = 0
        self._trees, self._covers, self._values = trees, [], []
        self._players, self._n_players = Indices(len(players)), n_players
        self._players.flat[: len(players)] = players
        cdef Table combination = Table(len(factors))
        combination.flat[:] = factors
        for tree in trees:
            values, covers = Table(tree.n_nodes + 1), node_weights(tree)
            for leaf in range(tree.n_nodes + 1):
                for o in range(tree.values.width):
                    values.data[leaf] += tree.values.row(leaf)[o] * combination.data[o]
                self.mean += values.data[leaf] * covers.data[tree.n_nodes + leaf] / covers.data[0]
            self._values.append(values)
            self._covers.append(covers)
            depth = max(depth, depth_of(tree, tree.root()))
        self._rule = gauss_rule(min(depth, n_players) // 2 + 1)

    def values(self, TreeRow row):
        """Each player's value. With the `mean`, they add up to the trees' prediction."""
        cdef PathPlayer[MAX_LEAVES] path
        cdef Table shares = Table(self._n_players)
        for tree, covers, values in zip(self._trees, self._covers, self._values):
            self._walk(tree, (<Tree>tree).root(), covers, values, row, path, 0, shares.data)
        return shares.flat[: self._n_players]

    cdef void _walk(
        self,
        Tree tree,
        Py_ssize_t node,
        Table covers,
        Table values,
        TreeRow row,
        PathPlayer* path,
        Py_ssize_t length,
        double* shares,
    ) noexcept:
        if node < 0:
            self._credit_leaf(path, length, values.data[~node], shares)
            return
        cdef Py_ssize_t place = 0, player = self._players.data[tree.nodes[node].column]
        while place < length and path[place].player != player:
            place += 1
        before = path[place] if place < length else PathPlayer(player, 1.0, 1.0)
        taken = tree.child_for(node, row)
        for side in range(2):
            child = tree.nodes[node].children[side]
            path[place].player, path[place].follows = player, before.follows * (child == taken)
            path[place].cover = before.cover * covers.data[line_of(tree, child)] / covers.data[node]
            self._walk(tree, child, covers, values, row, path, max(length, place + 1), shares)
        path[place] = before

    cdef inline void _credit_leaf(
        self, const PathPlayer* path, Py_ssize_t length, double value, double* shares
    ) noexcept:
        cdef double[MAX_LEAVES] factors
        for k in range(self._rule.width):
            t, product = self._rule.row(0)[k], value * self._rule.row(1)[k]
            for i in range(length):
                factors[i] = path[i].cover + t * (path[i].follows - path[i].cover)
                product *= factors[i]
            for i in range(length):
                shares[path[i].player] += (path[i].follows - path[i].cover) * product / factors[i]


cdef Py_ssize_t depth_of(Tree tree, Py_ssize_t node) noexcept:
    if node < 0:
        return 0
    children = tree.nodes[node].children
    return 1 + max(depth_of(tree, children[0]), depth_of(tree, children[1]))
