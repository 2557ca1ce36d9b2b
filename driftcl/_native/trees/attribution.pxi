def attribute(list trees, list rows, Py_ssize_t n_columns, Py_ssize_t n_outputs):
    """Share out the trees' total among the columns, as an array of [row, 1 + column, output].

    Each step down a tree changes the mean value of the rows below, and that change is credited to
    the node's column (Saabas 2014). Share 0 is the mean at the roots. The shares add up exactly.
    It is far quicker than Shapley values, and as good for an average over many rows.
    """
    cdef Table means, shares = Table(len(rows) * (1 + n_columns), n_outputs)
    cdef Tree tree
    cdef TreeRow row
    cdef Py_ssize_t first
    for tree in trees:
        means, first, n = node_means(tree), 0, tree.values.width
        for row in rows:
            node = tree.root()
            above = means.row(line_of(tree, node))
            add_scaled(shares.row(first), above, 1.0, n)
            while node >= 0:
                share = shares.row(first + 1 + tree.nodes[node].column)
                node = tree.child_for(node, row)
                below = means.row(line_of(tree, node))
                for o in range(n):
                    share[o] += below[o] - above[o]
                above = below
            first += 1 + n_columns
    return shares.array.reshape(-1, 1 + n_columns, n_outputs)


cdef inline Py_ssize_t line_of(Tree tree, Py_ssize_t node) noexcept:
    return node if node >= 0 else tree.n_nodes + ~node


cdef Table node_weights(Tree tree):
    """The weight of the rows under each node, and then in each leaf."""
    cdef Table weights = Table(2 * tree.n_nodes + 1)
    for leaf in range(tree.n_nodes + 1):
        weights.data[tree.n_nodes + leaf] = tree.weights.data[leaf] + 1e-12
    for node in range(tree.n_nodes - 1, -1, -1):  # a node's children come after it
        for side in range(2):
            weights.data[node] += weights.data[line_of(tree, tree.nodes[node].children[side])]
    return weights


cdef Table node_means(Tree tree):
    """The weighted mean of the values under each node, and then the leaves' own values."""
    n, n_outputs = tree.n_nodes, tree.values.width
    cdef Table means = Table(2 * n + 1, n_outputs), weights = node_weights(tree)
    for leaf in range(n + 1):
        copy(means.row(n + leaf), tree.values.row(leaf), n_outputs)
    for node in range(n - 1, -1, -1):
        left = line_of(tree, tree.nodes[node].children[0])
        right = line_of(tree, tree.nodes[node].children[1])
        share = weights.data[right] / weights.data[node]
        for o in range(n_outputs):
            means.row(node)[o] = (1.0 - share) * means.row(left)[o] + share * means.row(right)[o]
    return means
