"""Alarms: what a learner tells of a change that the detectors in `_native/monitor` have found."""

from driftcl.monitor._alarm import Alarm

__all__ = ["Alarm"]
