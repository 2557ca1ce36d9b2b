@cython.final
cdef class Tuner:
    """Runs one candidate for each pair of constants over a task's first rows, and scores them.

    `start` and `step` return the best candidate so far. The candidates are reused for each task.
    """

    cdef readonly list pairs
    cdef public list candidates
    cdef public Py_ssize_t rows
    cdef public bint is_running
    cdef Py_ssize_t window
    cdef double balance
    cdef bint scores_correction

    def __init__(self, settings):
        self.pairs, self.candidates = list(itertools.product(settings.lambdas, repeat=2)), []
        self.window, self.balance = settings.tuning_window, settings.tuning_balance
        self.scores_correction = settings.tune_on == "current"

    cdef Weights start(self, Weights source, last_pair):
        cdef Weights candidate
        for i in range(len(self.pairs)):
            if i == len(self.candidates):
                self.candidates.append(Weights())
            candidate = self.candidates[i]
            candidate.use_basis(source.basis is not None)
            candidate.restart(source)
            candidate.current.constant, candidate.past.constant = self.pairs[i]
        self.rows, self.is_running = 0, True
        # Until there are scores, the pair that was chosen last predicts.
        return self.candidates[self.pairs.index(last_pair) if last_pair in self.pairs else 0]

    cdef Weights step(
        self, Weights best, Example x, Example replayed, MarginLoss loss, const Rates* rates
    ):
        """Score each candidate on the two rows, and then let it learn them."""
        cdef Weights candidate
        cdef Products on_x, on_replayed
        cdef double margin, on_past
        for candidate in self.candidates:
            on_x = candidate.products(x, candidate.current)
            on_replayed = candidate.products(replayed, candidate.past)
            if self.rows > 0:
                margin = on_x.centre + (on_x.correction if self.scores_correction else 0.0)
                on_past = loss.value(replayed.target, on_replayed.centre)
                candidate.loss += (1.0 - self.balance) * x.weight * loss.value(x.target, margin)
                candidate.loss += self.balance * replayed.weight * on_past
            take_step(candidate, x, on_x, replayed, on_replayed, loss, rates)
        for candidate in self.candidates:
            if candidate.loss < best.loss * (1.0 - 1e-12):  # rounding alone does not break a tie
                best = candidate
        self.rows += 1
        return best
