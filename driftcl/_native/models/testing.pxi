# Lets tests/stages call what Python cannot. Nothing here checks the size of a table.

def _scores(Loss loss, Table raw, Table scores):
    loss.scores(raw.data, scores.data)


def _residuals(Loss loss, Table raw, double target, Table residuals):
    curvature = loss.residuals(raw.data, target, residuals.data)
    return curvature.hessian, curvature.information


def _gradients(Loss loss, Corrections each, double target, Table gradients, Table hessians):
    loss.gradients(each, gradients.width, target, gradients.data, hessians.data)


def _measure(Loss loss, Table raw, WeightedTarget y, Table direction):
    label = loss.measure(raw.data, y)
    copy(direction.data, label.direction, loss.n_outputs)
    return label.innovation, label.variance


def _mean_pivot_and_square(FeatureStatistics statistics, Py_ssize_t feature):
    return statistics.mean(feature), statistics.pivot(feature), statistics.mean_square(feature)


def _observe_ordinary(FeatureStatistics statistics, Row row, Indices others):
    return statistics.observe_ordinary(row, others.data)


def _consider_sentinel(Sentinels sentinels, Py_ssize_t feature, double value, double span):
    return sentinels.consider(feature, value, span)


def _transform(Preprocessor preprocessor, Row row, Moments own, Indices marks, FeatureVector x):
    x.reserve(preprocessor.max_size(row.size))
    preprocessor.transform(row.indices.data, row.values.data, row.size, own, marks, x)


def _are_equal(FeatureVector a, FeatureVector b):
    return are_equal(a, b)


def _weigh(LinearModel model, WeightedTarget y, double prediction):
    model._weigh(y, prediction)


def _tighten_prior(LeastSquares fit, FeatureVector x, Py_ssize_t feature, double factor):
    fit.tighten_prior(x, feature, factor)


def _replays_and_passes(ClassReplay replay):
    return replay.n_replays(), replay.passes()


def _draw_replay(ClassReplay replay, Py_ssize_t number):
    example = replay.draw(number)
    return example, 0.0 if example is None else replay.weight_of(example)


def _update_stacker(KalmanStacker stacker, Corrections issued, WeightedTarget y, double lag):
    stacker.update(issued, y, lag)


def _update_pool(
    ConceptPool pool, FeatureVector x, WeightedTarget y, UpdateDirection direction, double rival
):
    """Predict and learn one output. Return the prediction, and a new concept's place or −1."""
    cdef Table concepts = Table(1, pool.capacity)
    prediction = pool.predict(x, 0, 0.0, False, concepts.data)
    pool.update(x, concepts, y, direction, rival)
    return prediction, pool.add_concept(x.size) if pool.wants_concept(x.size) else -1


def _find_rows(TaskFeatures features, FeatureVector x, Indices rows):
    return features.find_all(x, rows.data)


def _update_pooling(PartialPooling pooling, Corrections issued, int situation, WeightedTarget y):
    pooling.update_stackers(issued, <Situation>situation, y, 0.0)


def _update_task_variance(TaskAnchors anchors, double pooled, double shared, double variance):
    cdef double direction = 1.0
    anchors.update_variance(&pooled, &shared, Measurement(&direction, 0.0, variance))


def _day_of_month(double seconds):
    return day_of_month(seconds)


def _row_values(TreeRow row):
    return [row.cells[column].value for column in range(row.size)]
