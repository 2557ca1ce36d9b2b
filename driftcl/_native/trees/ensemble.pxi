cdef const Py_ssize_t WALKED_TOGETHER = 8


@cython.final
cdef class LeafOutputs:
    """A row's leaf in each tree, the `total` of their values, and the forest's `correction`.

    If it `is_fixed`, a forest takes the total as given. Explanations use that.
    """

    def __init__(self, Py_ssize_t n_trees, Py_ssize_t n_outputs):
        self.leaves = Indices(n_trees + WALKED_TOGETHER)
        self.total, self.correction = Table(n_outputs), Table(n_outputs)


cdef struct TreeView:
    const Node* nodes
    const double* values
    Py_ssize_t root
    Py_ssize_t n_outputs


cdef Node NO_NODE


cdef inline void walk_trees(
    const TreeView* trees, const Cell* cells, Py_ssize_t* leaves
) noexcept nogil:
    """Eight trees take a step in turn, in registers, so that none waits for its own last step."""
    a, b, c, d = trees[0].root, trees[1].root, trees[2].root, trees[3].root
    e, f, g, h = trees[4].root, trees[5].root, trees[6].root, trees[7].root
    while a & b & c & d & e & f & g & h >= 0:
        a, b = step_down(trees[0].nodes, a, cells), step_down(trees[1].nodes, b, cells)
        c, d = step_down(trees[2].nodes, c, cells), step_down(trees[3].nodes, d, cells)
        e, f = step_down(trees[4].nodes, e, cells), step_down(trees[5].nodes, f, cells)
        g, h = step_down(trees[6].nodes, g, cells), step_down(trees[7].nodes, h, cells)
    leaves[0], leaves[1], leaves[2], leaves[3] = ~a, ~b, ~c, ~d
    leaves[4], leaves[5], leaves[6], leaves[7] = ~e, ~f, ~g, ~h


cdef inline Py_ssize_t step_down(
    const Node* nodes, Py_ssize_t node, const Cell* cells
) noexcept nogil:
    """A leaf stays where it is. There is no branch, since none could be predicted."""
    cdef Py_ssize_t if_leaf = -(node < 0)
    return node & if_leaf | child_for(nodes + (node & ~if_leaf), cells) & ~if_leaf


@cython.final
cdef class TreeList:
    """A fixed number of `trees`, which can be walked without the GIL."""

    cdef readonly list trees
    cdef Py_ssize_t size
    cdef Buffer _buffer
    cdef TreeView* _views

    def __init__(self, list trees):
        self.trees, self.size = list(trees), len(trees)
        self._buffer = Buffer(self.size + WALKED_TOGETHER, sizeof(TreeView), np.uint8)
        self._views = <TreeView*>self._buffer.cells
        for place in range(self.size):
            self.put(place, trees[place])
        for place in range(self.size, self.size + WALKED_TOGETHER):
            self._views[place] = TreeView(&NO_NODE, NULL, ~0, 0)

    cpdef int put(self, Py_ssize_t place, Tree tree) except -1:
        self.trees[place] = tree
        self._views[place] = TreeView(tree.nodes, tree.values.data, tree.root(), tree.values.width)
        return 0

    cpdef void predict(self, TreeRow row, LeafOutputs out) noexcept nogil:
        views, leaves, total = self._views, out.leaves.data, out.total.data
        for group in range((self.size + WALKED_TOGETHER - 1) // WALKED_TOGETHER):
            place = group * WALKED_TOGETHER
            walk_trees(views + place, row.cells, leaves + place)
        first = 0.0
        for place in range(self.size):
            first += views[place].values[leaves[place] * views[place].n_outputs]
        fill(total, 0.0, out.total.capacity)
        for place in range(self.size if out.total.capacity > 1 else 0):
            n = views[place].n_outputs
            add_scaled(total, views[place].values + leaves[place] * n, 1.0, n)
        total[0] = first


@cython.final
cdef class TreeEnsemble:
    """A forest's `latest` trees, of which the one at `oldest` is replaced next.

    `newer` and `older` are copies for late labels, as in a `DelayedTable`, from the `epoch`.
    """

    cdef readonly TreeList latest, newer, older
    cdef public Py_ssize_t oldest
    cdef public double epoch

    def __init__(self, Py_ssize_t n_trees):
        trees = [Tree(1, 1)] * n_trees
        self.latest, self.newer, self.older = TreeList(trees), TreeList(trees), TreeList(trees)

    cpdef int replace_oldest(self, Tree tree) except -1:
        self.latest.put(self.oldest, tree)
        self.oldest = (self.oldest + 1) % self.latest.size
        return 0

    cpdef int snapshot(self, double epoch) except -1:
        if epoch != self.epoch:
            self.older = self.newer if epoch == self.epoch + 1.0 else TreeList(self.latest.trees)
            self.newer, self.epoch = TreeList(self.latest.trees), epoch
        return 0

    cpdef void predict(self, TreeRow row, bint delayed, LeafOutputs out) noexcept nogil:
        if out.is_fixed:
            return
        if delayed:
            self.older.predict(row, out)
        else:
            self.latest.predict(row, out)
