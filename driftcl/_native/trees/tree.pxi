cpdef enum:
    MAX_LEAVES = 128  # so that a leaf's number fits a byte


# A row goes right if its value is above the threshold, or its bit is in the mask. A child is
# another node, or the complement (~) of a leaf's number. `leaf` is the one that the node has split.
cdef struct Node:
    double threshold
    uint64_t mask
    int32_t column
    int32_t leaf
    int32_t[2] children

cdef object NODE = np.dtype(
    [("threshold", "f8"), ("mask", "u8"), ("column", "i4"), ("leaf", "i4"), ("children", "i4", 2)]
)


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

    def __init__(self, Py_ssize_t max_leaves, Py_ssize_t n_outputs):
        self.node_buffer = Buffer(max_leaves, 1, NODE)
        self.nodes = <Node*>self.node_buffer.cells
        self.values, self.weights = Table(max_leaves, n_outputs), Table(max_leaves)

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
        node = self.nodes + new
        node.threshold, node.mask, node.column, node.leaf = threshold, mask, column, leaf
        node.children[0], node.children[1] = ~leaf, ~(new + 1)
        self.n_nodes += 1
        return 0

    cdef inline Py_ssize_t root(self) noexcept nogil:
        return 0 if self.n_nodes else ~0


cdef inline Py_ssize_t child_for(const Node* node, const Cell* cells) noexcept nogil:
    cdef const Cell* cell = cells + node.column
    cdef int is_above = cell.value > node.threshold, is_listed = (cell.bit & node.mask) != 0
    return node.children[is_above | is_listed]
