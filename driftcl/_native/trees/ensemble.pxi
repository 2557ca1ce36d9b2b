@cython.final
cdef class LeafOutputs:
    """A row's leaf in each tree, the `total` of their values, and the forest's `correction`.

    If it `is_fixed`, a forest takes the total as given. Explanations use that.
    """

    def __init__(self, Py_ssize_t n_trees, Py_ssize_t n_outputs):
        self.leaves, self._walking = Indices(n_trees), Indices(n_trees)
        self.total, self.correction = Table(n_outputs), Table(n_outputs)


cdef struct TreeView:
    const Node* nodes
    const double* values
    Py_ssize_t root
    Py_ssize_t n_outputs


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
        self._views[place] = TreeView(tree.nodes, tree.values.data, tree.root(), tree.values.width)
        return 0

    cpdef void predict(self, TreeRow row, LeafOutputs out) noexcept nogil:
        views, leaves = self._views, out.leaves.data
        walking, total = out._walking.data, out.total.data
        cdef Py_ssize_t n_walking = 0
        for place in range(self.size):
            leaves[place], walking[n_walking] = views[place].root, place
            n_walking += leaves[place] >= 0
        # Each tree takes a step in turn, so that none waits for its own last step to be loaded.
        while n_walking:
            n, n_walking = n_walking, 0
            for i in range(n):
                place = walking[n_walking] = walking[i]
                node = leaves[place] = child_for(views[place].nodes + leaves[place], row.cells)
                n_walking += node >= 0
        first = 0.0
        for place in range(self.size):
            leaves[place] = ~leaves[place]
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
