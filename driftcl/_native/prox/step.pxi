cdef const double MIN_SCALE = 1e-50  # of a correction, below which it is multiplied in


cdef struct Rates:
    # What all candidates share for one row.
    double lr  # η
    double shared_lr  # γ
    double past_weight  # a₁
    double lambda_scale  # λ divided by its constant
    double l2


cdef inline double step_length(MarginLoss loss, Example x, double margin, double lr) noexcept nogil:
    """The multiple of x that a gradient step subtracts, limited so that it cannot overshoot."""
    if x.squared_norm == 0:
        return 0.0
    cdef double length = lr * x.weight * loss.gradient(x.target, margin)
    cdef double limit = loss.max_change(x.target, margin)
    if fabs(length) * x.squared_norm <= limit:
        return length
    return (limit if length > 0 else -limit) / x.squared_norm


cdef inline double shrinkage(
    Correction correction, double squared_norm, const Rates* rates
) noexcept nogil:
    """The factor in prox_c(v) = max(0, 1 − c/‖v‖)·v, with c = ηλ."""
    cdef double threshold = rates.lr * correction.constant * rates.lambda_scale
    if squared_norm <= threshold * threshold or squared_norm <= 0:
        return 0.0
    return 1.0 - threshold / sqrt(squared_norm)


cdef double update_correction(
    Weights weights,
    Correction correction,
    Example x,
    Products found,
    MarginLoss loss,
    const Rates* rates,
) noexcept nogil:
    """ν ← prox(ν − η∇ℓ(θ + ν)), given θ·x and ν·x. Returns the new ν·x."""
    cdef double length = step_length(loss, x, found.centre + found.correction, rates.lr)
    if weights.basis is not None:
        return update_correction_with_l2(weights, correction, x, found, length, rates)
    cdef double squared_norm = (
        correction.squared_norm - length * (2.0 * found.correction - length * x.squared_norm)
    )
    cdef double factor = shrinkage(correction, squared_norm, rates)
    if factor == 0:
        correction.clear()
        return 0.0
    correction.add(x, -length / correction.scale)
    correction.scale *= factor
    correction.squared_norm = squared_norm * factor * factor
    if correction.scale < MIN_SCALE:
        correction.rescale()
    return factor * (found.correction - length * x.squared_norm)


cdef void take_step(
    Weights weights,
    Example x,
    Products on_x,
    Example replayed,
    Products on_replayed,
    MarginLoss loss,
    const Rates* rates,
) noexcept nogil:
    """Lines 7 to 10 of Algorithm 1, at a cost in proportion to the two rows' non-zeros.

    `replayed` is None until there is a past. The products are with θ and ν, and with θ and ν′.
    """
    cdef double margin, past_length = 0.0
    if replayed is not None:
        margin = on_replayed.centre
        margin += update_correction(weights, weights.past, replayed, on_replayed, loss, rates)
        past_length = rates.past_weight * step_length(loss, replayed, margin, rates.shared_lr)
        on_x.correction = update_correction(weights, weights.current, x, on_x, loss, rates)
    margin = on_x.centre + on_x.correction
    cdef double length = (1.0 - rates.past_weight) * step_length(loss, x, margin, rates.shared_lr)

    # θ ← θ − γ(a₁∇ℓ(θ + ν′; z′) + (1 − a₁)∇ℓ(θ + ν; z)), with the new ν and ν′.
    if weights.basis is not None:
        update_centre_with_l2(weights, x, length, replayed, past_length, rates)
        return
    if replayed is not None:
        replayed.add_to(weights.centre.data, -past_length)
    x.add_to(weights.centre.data, -length)
