"""Print posteriors.csv: the means and deviations of the posteriors in bench/posteriors.cpp."""

import numpy as np


class Lehmer:
    state = 123456789

    def uniform(self):
        self.state = self.state * 48271 % 2147483647
        return self.state / 2147483647

    def normal(self):
        return np.sqrt(-2 * np.log(self.uniform())) * np.cos(2 * np.pi * self.uniform())


def log_normal(x, loc, scale):
    return -(((x - loc) / scale) ** 2) / 2 - np.log(scale)


def metropolis(log_density, start, chains=256, steps=3000):
    """A random walk on the bounded values, so that it shares no Jacobian with the library."""
    random = np.random.default_rng(0)
    x = np.array(start)[:, None] + 1e-3 * random.normal(size=(len(start), chains))
    current, kept = log_density(*x), []
    for step in range(steps):
        if step < steps // 3:
            factor = np.linalg.cholesky(np.cov(x))
        trial = x + 2 / np.sqrt(len(start)) * factor @ random.normal(size=x.shape)
        with np.errstate(all="ignore"):
            proposed = log_density(*trial)
        moves = np.log(random.uniform(size=chains)) < proposed - current
        x, current = np.where(moves, trial, x), np.where(moves, proposed, current)
        kept.append(x)
    draws = np.array(kept[steps // 3 :])
    deviations = draws.std(axis=(0, 2))
    assert (draws.mean(axis=0).std(axis=1) / np.sqrt(chains) < 0.02 * deviations).all()
    return draws.mean(axis=(0, 2)), deviations


def garch():
    random, ys, variance = Lehmer(), [], 0.25
    for _ in range(200):
        ys.append(5 + np.sqrt(variance) * random.normal())
        variance = 1.5 + 0.5 * (ys[-1] - 5) ** 2 + 0.3 * variance

    def log_density(mu, alpha0, alpha1, beta1):
        total, variance = 0, 0.25
        for y in ys:
            total += log_normal(y, mu, np.sqrt(variance))
            variance = alpha0 + alpha1 * (y - mu) ** 2 + beta1 * variance
        return np.where(
            (alpha0 > 0) & (alpha1 > 0) & (beta1 > 0) & (alpha1 + beta1 < 1), total, -np.inf
        )

    return [("mu", 0), ("alpha0", 0), ("alpha1", 0), ("beta1", 0)], *metropolis(
        log_density, [5, 1.5, 0.5, 0.3]
    )


def hidden_markov():
    random, ys, is_high = Lehmer(), [], False
    for _ in range(100):
        is_high = random.uniform() < (0.92 if is_high else 0.3)
        ys.append((9 if is_high else 3) + random.normal())

    def log_density(stay, fall, low, high):
        a, b = np.exp(log_normal(ys[0], low, 1)), np.exp(log_normal(ys[0], high, 1))
        for y in ys[1:]:
            a, b = a * stay + b * fall, a * (1 - stay) + b * (1 - fall)
            a, b = a * np.exp(log_normal(y, low, 1)), b * np.exp(log_normal(y, high, 1))
        inside = (abs(stay - 0.5) < 0.5) & (abs(fall - 0.5) < 0.5) & (low > 0) & (low < high)
        return np.where(
            inside, np.log(a + b) + log_normal(low, 3, 1) + log_normal(high, 10, 1), -np.inf
        )

    return [("from_low", 0), ("from_high", 0), ("mu", 0), ("mu", 1)], *metropolis(
        log_density, [0.7, 0.1, 3, 9]
    )


def gaussian_mixture():
    random = Lehmer()
    ys = np.array(
        [[(-2.75 if random.uniform() < 0.62 else 2.85) + random.normal()] for _ in range(1000)]
    )

    def log_density(low, high, first, second, theta):
        mixed = theta * np.exp(log_normal(ys, low, first)) + (1 - theta) * np.exp(
            log_normal(ys, high, second)
        )
        priors = sum(log_normal(x, 0, 2) for x in (low, high, first, second)) + 4 * np.log(
            theta * (1 - theta)
        )
        return np.log(mixed).sum(axis=0) + priors

    names = [("mu", 0), ("mu", 1), ("sigma", 0), ("sigma", 1), ("theta", 0)]
    return names, *metropolis(log_density, [-2.7, 2.8, 1, 1, 0.6], chains=128, steps=1500)


def radon():
    """Given its two scales it is a normal linear model, so a grid over those is exact."""
    random = Lehmer()
    levels = [1.45 + 0.33 * random.normal() for _ in range(85)]
    x, y = np.zeros((919, 87)), np.zeros(919)
    for home in range(919):
        county = home if home < 85 else int(85 * random.uniform() ** 3)
        x[home, [0, 1, 2 + county]] = 1, random.uniform() < 0.17, 1
        y[home] = levels[county] - 0.7 * x[home, 1] + 0.75 * random.normal()
    to_levels = np.eye(87)
    to_levels[2:, 0] = 1
    logs, firsts, seconds, products = [], [], [], x.T @ x
    for spread in np.linspace(0.05, 0.7, 60):
        for noise in np.linspace(0.62, 0.9, 40):
            prior = np.array([100, 100] + [spread**2] * 85)
            covariance = np.linalg.inv(products / noise**2 + np.diag(1 / prior))
            mean = covariance @ x.T @ y / noise**2
            volume = (
                np.linalg.slogdet(covariance)[1] - np.log(prior).sum() - 2 * 919 * np.log(noise)
            )
            logs.append((volume - y @ (y - x @ mean) / noise**2 - spread**2 - noise**2) / 2)
            firsts.append(np.r_[spread, noise, to_levels @ mean])
            seconds.append(
                firsts[-1] ** 2 + np.r_[0, 0, np.diag(to_levels @ covariance @ to_levels.T)]
            )
    first, second = (
        np.average(z, axis=0, weights=np.exp(logs - np.max(logs))) for z in (firsts, seconds)
    )
    names = [("spread", 0), ("noise", 0), ("mean", 0), ("slope", 0)] + [
        ("level", k) for k in range(85)
    ]
    return names, first, np.sqrt(second - first**2)


print("model,name,element,mean,deviation")
for model in (garch, hidden_markov, gaussian_mixture, radon):
    for (name, element), mean, deviation in zip(*model(), strict=True):
        print(f"{model.__name__},{name},{element},{mean:.5g},{deviation:.4g}")
