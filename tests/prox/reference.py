"""Algorithms 1 to 3, transcribed for dense NumPy rows, with River's own loss gradients."""

import itertools

import numpy as np
from river.optim import losses

from driftcl._native.rows import Random


def prox(v, c):
    norm = np.linalg.norm(v)
    return v * max(0.0, 1 - c / norm) if norm else v


class RecentMean:
    def __init__(self):
        self.mean, self.count = 0.0, 0

    def update(self, value):
        if self.mean > 0 and self.count >= 10:
            value = min(value, 25 * self.mean)
        self.count = min(self.count + 1, 500)
        self.mean += (value - self.mean) / self.count
        return self.mean


class NaiveProx:
    """The first coordinate of every row is the intercept's: 1, or 0 without one."""

    def __init__(self, p, lambdas=(0.01, 0.1, 1.0, 1e5), **settings):
        self.__dict__.update(settings, p=p)
        self.pairs = list(itertools.product(lambdas, repeat=2))
        self.random = Random(0)
        self.theta, self.nu, self.nu_past = np.zeros((3, p + 1))
        self.buffer, self.stored, self.racing = [], {}, None
        self.task, self.rows, self.t = None, 0, 0
        self.pair = self.last_pair = (lambdas[(len(lambdas) - 1) // 2],) * 2
        self.chosen = None
        self.row_size, self.slope_size = RecentMean(), RecentMean()

    def value(self, row, weights):
        x, y, w = row
        if isinstance(self.loss, losses.Quantile):  # River's value does not match its gradient
            return w * self.loss.gradient(y, x @ weights) * (x @ weights - y)
        return w * self.loss(y, x @ weights)

    def descent(self, row, weights, rate):
        x, y, w = row
        margin = x @ weights
        move = rate * w * self.loss.gradient(y, margin)
        room = abs(margin) + 30 if isinstance(self.loss, losses.BinaryLoss) else abs(margin - y)
        move = np.clip(move, -room / (x @ x), room / (x @ x))
        return move * x + min(rate * self.l2, 1) * np.r_[0, weights[1:]]

    def step(self, state, pair, row, replayed, gamma, unit):
        theta, nu, nu_past = state
        if replayed is None:
            return theta - self.descent(row, theta, gamma), nu, nu_past
        eta = self.lr
        nu_past = prox(nu_past - self.descent(replayed, theta + nu_past, eta), eta * pair[1] * unit)
        nu = prox(nu - self.descent(row, theta + nu, eta), eta * pair[0] * unit)
        past = self.a1 * self.descent(replayed, theta + nu_past, gamma)
        return theta - past - (1 - self.a1) * self.descent(row, theta + nu, gamma), nu, nu_past

    def end_tuning(self):
        if self.racing and self.task_rows > 1:
            self.chosen = self.last_pair = self.pair
        self.racing = None

    def open(self, task):
        self.end_tuning()
        if self.rows:
            self.stored[self.task] = (self.theta + self.nu, self.chosen)
        self.task, self.task_rows, self.past = task, 0, list(self.buffer)
        weights, self.chosen = self.stored.get(task, (self.theta, None))
        self.nu, self.nu_past = weights - self.theta, 0 * self.theta
        self.pair = self.chosen or self.last_pair
        if task not in self.stored:
            self.t += 1
            if self.past:
                self.racing = dict.fromkeys(self.pairs, (self.theta, self.nu, self.nu_past))
                self.scores = dict.fromkeys(self.pairs, 0.0)
        self.rate = 0.0
        if self.past:
            p, t, m = self.p, self.t, len(self.past)
            n = self.rows / (t - 1)
            self.a1 = m / (n + m)
            self.rate = ((p + np.log(t)) / n) ** 0.5 + (p / m) ** 0.5 + (p / (n * (t - 1))) ** 0.5

    def learn(self, x, y, w, task):
        if task != self.task:
            self.open(task)
        row = (x, y, w)
        slope = w * self.loss.gradient(y, x @ (self.theta + self.nu))
        sigma = (self.slope_size.update(slope**2) * self.row_size.update(x @ x) / self.p) ** 0.5
        replayed = self.past[self.random.below(len(self.past))] if self.past else None
        rest = (
            row,
            replayed,
            self.shared_lr / (1 + self.rows / self.decay_rows),
            sigma * self.rate,
        )
        if self.racing:
            for pair, (theta, nu, nu_past) in self.racing.items():
                if self.task_rows:
                    scored = theta + nu if self.tune_on == "current" else theta
                    self.scores[pair] += (self.value(row, scored) + self.value(replayed, theta)) / 2
                self.racing[pair] = self.step((theta, nu, nu_past), pair, *rest)
            for pair in self.pairs:
                if self.scores[pair] < self.scores[self.pair] * (1 - 1e-12):
                    self.pair = pair
            state = self.racing[self.pair]
        else:
            state = self.step((self.theta, self.nu, self.nu_past), self.pair, *rest)
        self.theta, self.nu, self.nu_past = state
        self.rows += 1
        self.task_rows += 1
        if self.task_rows == self.tuning_window:
            self.end_tuning()
        if len(self.buffer) < self.buffer_size:
            self.buffer.append(row)
        elif (j := 1 + self.random.below(self.rows)) <= self.buffer_size:
            self.buffer[j - 1] = row
