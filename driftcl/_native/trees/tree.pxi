cpdef enum:
    MAX_LEAVES = 128  # so that a leaf's number fits a byte

cdef uint64_t MISSING_BIT = <uint64_t>1 << <int>MISSING_BIN


# A row goes right if its value is above the threshold, or is missing or a level and has its bin in
# the mask. A child is another node, or the complement (~) of a leaf's number. `leaf` is the one
# that the node has split.
cdef struct Node:
    double threshold
    uint64_t mask
    int32_t column
    int32_t leaf
    int32_t[2] children

cdef object NODE = np.dtype(
    [("threshold", "f8"), ("mask", "u8"), ("column", "i4"), ("leaf", "i4"), ("children", "i4", 2)]
)


# A node as it is walked: a row goes right if (`operand` & its cell's mask) < its cell's key. The
# two places are in bytes from the row's start. A leaf has its number as the operand, a `key_at` of
# zero, and itself as both children, so a walk needs no branch.
cdef struct Step:
    uint64_t operand
    int32_t mask_at, key_at
    const Step* children[2]


cdef object tree_serials = itertools.count(1)


@cython.final
cdef class TreeRow:
    """A row's value in each column."""

    def __init__(self, Py_ssize_t size):
        self.size, self._buffer = size, Buffer(size, sizeof(Cell), np.uint8)
        self.cells = <Cell*>self._buffer.cells


@cython.final
cdef class Tree:
    """Node k splits a leaf in two: itself on the left, and leaf k + 1 on the right.

    Thresholds are values and not bins, so a tree outlives the bins that it was grown on. Each leaf
    has a row of `values`, one for each output, and the weight of its rows in `weights`. A tree
    never changes once it is grown, so it may lack the outputs of later classes.
    """

    cdef readonly Py_ssize_t n_nodes
    cdef readonly Buffer node_buffer
    cdef readonly Table values, weights
    cdef Node* nodes
    cdef Buffer _step_buffer
    cdef Step* _steps  # for the nodes, and then for the leaves
    cdef Py_ssize_t serial  # tells it from every other tree of this process

    def __init__(self, Py_ssize_t max_leaves, Py_ssize_t n_outputs):
        self.node_buffer = Buffer(max_leaves, 1, NODE)
        self.nodes, self.serial = <Node*>self.node_buffer.cells, next(tree_serials)
        self.values, self.weights = Table(max_leaves, n_outputs), Table(max_leaves)
        self._step_buffer = Buffer(2 * max_leaves - 1, sizeof(Step), np.uint8)
        self._steps = <Step*>self._step_buffer.cells
        for leaf in range(max_leaves):
            step = self._step(~leaf)
            step.operand, step.children[0], step.children[1] = leaf, step, step

    cdef inline Step* _step(self, Py_ssize_t child) noexcept nogil:
        return self._steps + (child if child >= 0 else self.weights.capacity - 1 + ~child)

    cpdef int split(
        self, int32_t leaf, int32_t column, double threshold, uint64_t mask
    ) except -1:
        new = self.n_nodes
        if not 0 <= leaf <= new < self.weights.capacity - 1:
            raise ValueError("a tree splits a leaf that does not exist")
        for k in range(new):
            for side in range(2):
                if self.nodes[k].children[side] == ~leaf:
                    self.nodes[k].children[side] = new
                    self._steps[k].children[side] = self._steps + new
        node = self.nodes + new
        node.threshold, node.mask, node.column, node.leaf = threshold, mask, column, leaf
        node.children[0], node.children[1] = ~leaf, ~(new + 1)
        step = self._steps + new
        step.operand = ~mask | MISSING_BIT if threshold == INFINITY else ordered_bits(threshold)
        step.mask_at = column * sizeof(Cell)
        step.key_at = step.mask_at + sizeof(uint64_t) * (2 if mask & MISSING_BIT else 1)
        step.children[0], step.children[1] = self._step(~leaf), self._step(~(new + 1))
        self.n_nodes += 1
        return 0

    cdef inline Py_ssize_t root(self) noexcept nogil:
        return 0 if self.n_nodes else ~0

    cdef inline Py_ssize_t child_for(self, Py_ssize_t node, TreeRow row) noexcept nogil:
        return self.nodes[node].children[goes_right(self._steps + node, row.cells)]


cdef inline bint goes_right(const Step* step, const Cell* cells) noexcept nogil:
    mask = (<const uint64_t*>(<const char*>cells + step.mask_at))[0]
    return step.operand & mask < (<const uint64_t*>(<const char*>cells + step.key_at))[0]
