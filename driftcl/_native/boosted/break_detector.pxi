cdef const double TREE_GAIN_MEMORY = 1024.0
cdef const double MIN_TREE_GAIN = 0.1  # of the loss without trees
# A row's harm is what the trees add to its loss, over the mean loss without them.
cdef const double MAX_HARM = 4.0
cdef const double HARM_ALLOWANCE = 0.1
cdef const double HARM_THRESHOLD = 30.0
cdef const double TRIAL_ROWS = 1024.0


@cython.final
cdef class BreakDetector:
    """Tells when trees that used to help have begun to do harm, by a CUSUM.

    The trees in question are those since the last break, or else the reservoir's. The losses are
    recent means over the `rows` since then: without trees, with those, and with the reservoir's.
    """

    cdef public double rows, linear_loss, tree_loss, reservoir_loss, harm

    cpdef bint update(self, double linear, double trees, double reservoir, double lag) noexcept:
        """Take in a row's three losses. Return whether there has been a break."""
        cdef bint has_helped
        has_helped = self.harm or self.tree_loss < (1.0 - MIN_TREE_GAIN) * self.linear_loss
        if has_helped and self.linear_loss > 0:
            harm = clip((trees - linear) / self.linear_loss, -MAX_HARM, MAX_HARM) - HARM_ALLOWANCE
            self.harm = max(self.harm + sqrt(late_row_weight(lag)) * harm, 0.0)
        if self.harm > HARM_THRESHOLD:
            self.rows = self.harm = self.linear_loss = self.tree_loss = self.reservoir_loss = 0.0
            return True
        self.rows += 1.0
        rate = 1.0 / min(1.0 + self.rows / 4.0, TREE_GAIN_MEMORY)
        self.linear_loss += rate * (linear - self.linear_loss)
        self.tree_loss += rate * (trees - self.tree_loss)
        self.reservoir_loss += rate * (reservoir - self.reservoir_loss)
        return False

    cpdef bint has_passed(self) noexcept:
        """Whether the reservoir's trees are again as good as those since the break."""
        return self.rows > TRIAL_ROWS and self.reservoir_loss <= self.tree_loss
