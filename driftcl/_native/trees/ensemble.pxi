cdef enum:
    WALKED_TOGETHER = 8


@cython.final
cdef class LeafOutputs:
    """A row's leaf in each tree, the `total` of their values, and the forest's `correction`.

    If it `is_fixed`, a forest takes the total as given. Explanations use that.

    With late labels a row passes through a forest as it was and as it is, and most trees are in
    both. So the trees' `serials` are kept, and if the next prediction `is_same_row`, it walks only
    the trees that differ.
    """

    def __init__(self, Py_ssize_t n_trees, Py_ssize_t n_outputs):
        self.leaves, self.serials = Indices(n_trees), Indices(n_trees)
        self._places = Indices(n_trees + WALKED_TOGETHER)
        self.total, self.correction = Table(n_outputs), Table(n_outputs)

    cpdef void reuse(self, LeafOutputs other) noexcept nogil:
        """Start from another prediction of the row that is predicted next."""
        memcpy(self.leaves.data, other.leaves.data, self.leaves.capacity * sizeof(Py_ssize_t))
        memcpy(self.serials.data, other.serials.data, self.serials.capacity * sizeof(Py_ssize_t))
        copy(self.total.data, other.total.data, self.total.capacity)
        self.is_same_row = True


cdef struct TreeView:
    const Step* root
    const double* values
    Py_ssize_t n_outputs, serial


cdef inline void walk_trees(
    const TreeView* views, const Py_ssize_t* places, const Cell* cells, Py_ssize_t* leaves
) noexcept nogil:
    """Eight trees take a step in turn, in registers, so that none waits for its own last step."""
    a, b, c = views[places[0]].root, views[places[1]].root, views[places[2]].root
    d, e, f = views[places[3]].root, views[places[4]].root, views[places[5]].root
    g, h = views[places[6]].root, views[places[7]].root
    while a.key_at | b.key_at | c.key_at | d.key_at | e.key_at | f.key_at | g.key_at | h.key_at:
        a, b = a.children[goes_right(a, cells)], b.children[goes_right(b, cells)]
        c, d = c.children[goes_right(c, cells)], d.children[goes_right(d, cells)]
        e, f = e.children[goes_right(e, cells)], f.children[goes_right(f, cells)]
        g, h = g.children[goes_right(g, cells)], h.children[goes_right(h, cells)]
    leaves[places[0]], leaves[places[1]], leaves[places[2]] = a.operand, b.operand, c.operand
    leaves[places[3]], leaves[places[4]], leaves[places[5]] = d.operand, e.operand, f.operand
    leaves[places[6]], leaves[places[7]] = g.operand, h.operand


@cython.final
cdef class TreeList:
    """A fixed number of `trees`, which can be walked without the GIL."""

    cdef readonly list trees
    cdef Py_ssize_t size
    cdef Buffer _buffer
    cdef TreeView* _views

    def __init__(self, list trees):
        self.trees, self.size = list(trees), len(trees)
        self._buffer = Buffer(self.size, sizeof(TreeView), np.uint8)
        self._views = <TreeView*>self._buffer.cells
        for place in range(self.size):
            self.put(place, trees[place])

    cpdef int put(self, Py_ssize_t place, Tree tree) except -1:
        self.trees[place] = tree
        self._views[place] = TreeView(
            tree._step(tree.root()), tree.values.data, tree.values.width, tree.serial
        )
        return 0

    cpdef void predict(self, TreeRow row, LeafOutputs out) noexcept nogil:
        views, leaves, total = self._views, out.leaves.data, out.total.data
        cdef Py_ssize_t n_walked = 0
        places, serials, is_new_row = out._places.data, out.serials.data, not out.is_same_row
        for place in range(self.size):
            places[n_walked] = place
            n_walked += is_new_row | (serials[place] != views[place].serial)
            serials[place] = views[place].serial
        out.is_same_row = False
        if n_walked == 0:
            return
        for k in range(<Py_ssize_t>WALKED_TOGETHER):  # to fill up the last group
            places[n_walked + k] = places[n_walked - 1]
        for group in range((n_walked + WALKED_TOGETHER - 1) // WALKED_TOGETHER):
            walk_trees(views, places + group * WALKED_TOGETHER, row.cells, leaves)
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
