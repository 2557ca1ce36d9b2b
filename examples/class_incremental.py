"""Learn two new classes at a time, with and without replay."""

from river import datasets, metrics, preprocessing

import driftcl
from driftcl import evaluation, replay, streams

learners = {
    "Fine-tuning": replay.ReplayClassifier(strategy=replay.FineTune()),
    "ER": replay.ReplayClassifier(),
    "DER++": replay.ReplayClassifier(strategy=replay.DERpp()),
    "Streaming LDA": driftcl.StreamingLDA(),
}
models = {name: preprocessing.StandardScaler() | learner for name, learner in learners.items()}
evaluation.compare(streams.class_incremental(datasets.ImageSegments()), models, metrics.Accuracy())
