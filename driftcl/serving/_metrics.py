"""A service's figures for Prometheus."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from driftcl.serving._delay import known_delay
from driftcl.serving._scorecard import loss_summary

SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """The model's counters last as long as its checkpoint, and the others as the process."""

    def __init__(self, service: Any) -> None:
        self._service, self._registry = service, CollectorRegistry(auto_describe=False)
        shared: dict[str, Any] = {"registry": self._registry}
        latency = Histogram(
            "driftcl_request_latency_seconds",
            "Time to answer.",
            ["route"],
            buckets=SECONDS,
            **shared,
        )
        self.latency = {route: latency.labels(route) for route in ("/predict", "/learn")}
        self.refused = Counter("driftcl_refused_requests", "By HTTP status.", ["status"], **shared)
        self._registry.register(self)  # type: ignore[arg-type]

    def text(self) -> bytes:
        with self._service._serving:
            return generate_latest(self._registry)

    def collect(self) -> Iterator[Any]:
        served = self._service.job.served
        rows, waiting = served.model.n_rows_learnt(), len(served.join.waiting.rows)
        yield GaugeMetricFamily("driftcl_rows_learnt", "It falls in a rollback.", rows)
        yield GaugeMetricFamily("driftcl_rows_waiting", "Rows that wait for a label.", waiting)
        yield CounterMetricFamily("driftcl_alarms", "Changes that were noticed.", served.n_alarms)
        ids = GaugeMetricFamily("driftcl_ids", "Rows and labels by outcome.", labels=["outcome"])
        for name, count in served.join.counts.items():
            ids.add_metric([name.replace(" ", "_")], count)
        yield ids
        if (delay := known_delay(served.model)) is not None:
            yield GaugeMetricFamily("driftcl_delay_rows", "How late labels come.", delay)
        score = loss_summary(served.scorecard) or {}
        for name, key, text in [
            ("loss", "model", "MAE or log loss of the predictions as they were issued."),
            ("naive_loss", "naive", "The same of the last label, or of the classes' shares."),
            ("coverage", "coverage", "The share of labels within their intervals."),
        ]:
            family = GaugeMetricFamily(f"driftcl_{name}", text, labels=["window"])
            for window, value in (score.get(key) or {}).items():
                family.add_metric([window], value)
            yield family
