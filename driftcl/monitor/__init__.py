"""Alarms: what a learner tells of a change, once the detectors in `_native/monitor` have found one."""

from driftcl.monitor._alarm import Alarm

__all__ = ["Alarm"]
