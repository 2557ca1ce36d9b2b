"""The adaptive learner in plain matrices, for dense rows with no freak or missing values.

It starts where the compiled learner does after its second look at the first 32 rows. With
`dense=False` every feature is in the tail.
"""

import numpy as np

INF = np.inf
STREAM = [
    *[(10, 60, INF), (INF, INF, INF), (0.3, 30, INF), (1, 2, INF), (1, 300, INF), (2, 15, INF)],
    *[(4, 100, INF), (10, 2000, INF), (200, 3000, INF), (4, 300, 10), (30, 1000, 50)],
    *[(2, 30, INF), (15, 150, INF)],
]
TASK = [
    (3, 200, INF, INF),
    (20, 2000, INF, INF),
    (3, 300, 3, INF),
    (2, 15, INF, INF),
    (2, 15, INF, 60),
]


class Stack:
    def __init__(self, weights):
        self.a, self.P = np.array(weights, float), 0.05 * np.eye(len(weights))

    def learn(self, inputs, fit):
        f = inputs @ fit["contrast"]
        spread = fit["noise"] + 1e-8 * f @ f + f @ self.P @ f
        gain = self.P @ f / spread
        self.a = self.a + gain * fit["surprise"]
        self.P = self.P - np.outer(gain, gain) * spread
        self.P += np.diag(3e-8 * (np.diag(self.P) < 0.05))


def fixed_share(weights, likelihoods, share_of_first):
    prior = 0.999 * weights + 0.001 * (1 - share_of_first) / len(weights)
    prior[0] += 0.001 * share_of_first
    return prior * likelihoods / (prior @ likelihoods), prior @ likelihoods


class NaiveAdaptive:
    def __init__(self, first_X, first_y, n_classes=0, dense=True):
        self.n_classes, self.dense, self.seen = n_classes, dense, list(first_X)
        self.p, self.outputs = first_X.shape[1], max(n_classes - 1, 1)
        self.prior = 0.25 if n_classes else 1.0
        self.theta = np.zeros((self.p + 1, self.outputs))
        self.theta[0] = 0 if n_classes else np.median(first_y)
        self.nu = np.zeros((len(STREAM), *self.theta.shape))
        self.pool, self.led, self.pool_weights = [self.theta.copy()], [0], np.ones(1)
        self.stack, self.trust = Stack([1 / len(STREAM)] * len(STREAM)), np.eye(len(STREAM) + 3)[0]
        first = {"new": [0] * 6, "running": [0.05] * 5 + [0.75], "back": [0, 0, 0, 0.7, 0.3, 0]}
        self.stacks = {name: Stack(weights) for name, weights in first.items()}
        self.tasks, self.latest, self.relevance = {}, None, np.zeros((2, self.p))
        self.n = self.H = self.variance = self.variety = self.evidence = self.trend = 0.0

    def chances(self, z):
        scores = np.r_[-z.sum(), z]
        return np.exp(np.maximum(scores - scores.max(), -30)), scores.max() - scores

    def fit(self, z, y):
        if not self.n_classes:
            r = y - z
            likelihood = (1 + r[0] ** 2 / (7 * self.variance)) ** -4
            stacking = {"contrast": np.ones(1), "noise": self.variance, "surprise": r[0]}
            return {"r": r, "c": 1.0, "info": 1.0, "likelihood": likelihood, **stacking}
        odds, gaps = self.chances(z)
        chance = odds / odds.sum()
        r, miss = np.eye(self.n_classes)[y] - chance, max(1 - chance[y], 1e-15)
        chord, impurity = miss / (gaps[y] + 2) if gaps[y] else 0, 1 - chance @ chance
        noise = 1 / max(miss * chance[y], chord or 1e-4)
        return {
            **{"r": r[1:], "c": max(impurity, 2 * chord), "likelihood": max(chance[y], 1e-12)},
            **{"info": max(impurity, 0.06) / self.outputs, "contrast": (r[1:] - r[0]) / miss},
            **{"noise": noise, "surprise": miss * noise},
        }

    def present(self):
        stacked = self.theta + np.tensordot(self.stack.a, self.nu, 1)
        pooled = np.tensordot(self.pool_weights, self.pool, 1)
        return np.tensordot(self.trust, [stacked, pooled, self.theta, *(self.theta + self.nu)], 1)

    def view(self, name):
        """A task's situation, its base, and the stack's inputs."""
        task = self.tasks.get(name)
        if task is None:
            return "new", self.theta, np.array([*(0 * self.nu[:5]), self.present() - self.theta])
        evidence = (task["run"] - 1) * self.variety
        owned = evidence / (evidence + (self.p + 1 if self.dense else 1))
        base = self.theta + task["offset"] - owned * (self.theta - task["anchor"])
        running = name == self.latest and task["run"] >= min(task["n"], 200)
        return (
            "running" if running else "back",
            base,
            np.array([*task["nu"], self.present() - base]),
        )

    def for_task(self, name):
        situation, base, inputs = self.view(name)
        return base + np.tensordot(self.stacks[situation].a, inputs, 1)

    def aim(self, x, u, centre):
        """The centre's gain and the corrections' direction d."""
        self.seen.append(x)
        mean = np.mean(self.seen, axis=0)
        spread = np.maximum(np.var(self.seen, axis=0), np.ptp(self.seen, axis=0) ** 2 / 100)
        centring = np.eye(self.p + 1)
        centring[0, 1:] = -mean
        if self.n == 1:
            self.mean, self.var, self.tail = mean, spread, np.full(self.p, self.prior)
            self.P = self.prior * centring @ np.diag([10, *(self.dense / spread)]) @ centring.T
        tail = np.zeros(self.p) if self.dense else (x - mean) / spread
        Pu, tail_Pu = self.P @ u, centring @ np.r_[0, self.tail * tail]
        in_block, info = u @ Pu, centre["info"]
        total = in_block + u @ tail_Pu
        self.H += info
        self.P = self.P - info * np.outer(Pu, Pu) / (1 + info * total)
        self.tail = self.tail - info * self.tail**2 * tail * (x - mean) / (1 + info * total)
        stretch = min(self.H / (1 + info * total), 4 * (self.p * self.dense + 1) / in_block)
        step, share = x - self.mean, 1 / len(self.seen)
        self.mean = self.mean + share * step
        self.var = self.var + share * ((1 - share) * step**2 - self.var)
        gain = (Pu + tail_Pu) / (1 + max(centre["c"], info) * total)
        return gain, stretch * Pu + centring @ np.r_[0, tail]

    def step(self, u, d, bank, fit, level, slopes, focus):
        shares = np.maximum(self.relevance[bank], 0)
        pull = shares / (shares.sum() or 1) * (u[1:] - self.mean) / self.var * self.dense
        direction = np.eye(len(u))[0] / level + d / slopes + np.r_[-pull @ self.mean, pull] / focus
        rate = self.n / self.H
        return np.outer(direction, fit["r"]) * rate / (1 + rate * fit["c"] * (u @ direction))

    def credit(self, bank, x, nu, centre):
        self.relevance[bank] += (
            (nu[1:] @ centre["r"]) * (x - self.mean) - self.relevance[bank]
        ) / 5000

    def learn(self, x, y, name):
        u = np.r_[1, x]
        self.n += 1
        if not self.n_classes:
            error = y - u @ self.for_task(name)[:, 0]
            self.variance += (error**2 - self.variance) / min(self.n, 25)
        centre = self.fit(u @ self.theta, y)
        gain, d = self.aim(x, u, centre)
        self.learn_task(x, u, y, d, centre, name)
        self.learn_stream(x, u, y, d, centre, np.outer(gain, centre["r"]))

    def learn_task(self, x, u, y, d, centre, name):
        situation, base, inputs = self.view(name)
        answer = u @ self.for_task(name)
        fit = self.fit(answer, y)
        self.stacks[situation].learn(u @ inputs, fit)
        gap = fit["contrast"] @ (answer - u @ self.theta)
        self.variety += (min(gap**2 / fit["noise"], 100) - self.variety) / self.n
        if situation == "running":
            inputs[-1], back = 0, self.stacks["back"]
            back.learn(u @ inputs, self.fit(u @ base + back.a @ (u @ inputs), y))
        offset = self.view(name)[1] - self.theta
        task = self.tasks.setdefault(name, {"nu": 0 * self.nu[:5], "n": 0, "run": 0})
        steps = []
        for nu, (level, slopes, focus, stop) in zip(task["nu"], TASK, strict=True):
            n, fit = min(task["n"], stop), self.fit(u @ (base + nu), y)
            steps.append(self.step(u, d, 1, fit, level + n, slopes + n, focus + 0.3 * n))
        self.credit(1, x, task["nu"][0], centre)
        run = task["run"] * (name == self.latest) + 1
        task.update(
            nu=task["nu"] + steps, n=task["n"] + 1, run=run, offset=offset, anchor=self.theta
        )
        self.latest = name

    def learn_stream(self, x, u, y, d, centre, centre_step):
        fits = [self.fit(u @ (self.theta + nu), y) for nu in self.nu]
        steps = np.array([self.step(u, d, 0, f, *w) for f, w in zip(fits, STREAM, strict=True)])
        echo = (
            4 * (np.eye(self.n_classes)[y] - 1 / self.n_classes)[1:]
            if self.n_classes
            else centre["r"]
        )
        steps[1, 0] = echo - self.nu[1, 0]
        rate = self.n / self.H
        reach = 1 / 15 + u @ d / 150
        self.trend += fits[-1]["r"] * rate / (1 + rate * fits[-1]["c"] * reach) / 15 / 60
        steps[-1, 0] += self.trend
        steps[-2:] -= centre_step
        stacked = self.fit(u @ self.theta + self.stack.a @ (u @ self.nu), y)
        self.stack.learn(u @ self.nu, stacked)
        concepts = [self.fit(u @ weights, y) for weights in self.pool]
        self.pool_weights, pooled = fixed_share(
            self.pool_weights, [f["likelihood"] for f in concepts], 0
        )
        leader = self.pool_weights.argmax()
        self.led[leader] += 1
        window = (len(u) + self.led[leader]) / 2
        self.pool[leader] = self.pool[leader] + self.step(
            u, d, 0, concepts[leader], INF, window, INF
        )
        likelihoods = [stacked["likelihood"], pooled, *(f["likelihood"] for f in [centre, *fits])]
        self.trust, _ = fixed_share(self.trust, likelihoods, 0.5)
        self.credit(0, x, self.nu[0], centre)
        self.theta, self.nu = self.theta + centre_step, self.nu + steps
        self.evidence = max(
            0, self.evidence + min(np.log(stacked["likelihood"] / pooled), 3) - 0.05
        )
        if self.evidence >= 10:
            if self.led[leader] > 30 + 3 * len(u):
                leader, self.pool_weights = len(self.pool), np.r_[self.pool_weights, 0]
                self.pool.append(None)
                self.led.append(0)
            self.pool[leader] = self.theta + np.tensordot(self.stack.a, self.nu, 1)
            self.pool_weights = (self.pool_weights + np.eye(len(self.pool))[leader]) / 2
            self.led[leader] = self.evidence = 0
