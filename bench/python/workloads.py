"""The workloads of ../workloads.cpp, written in Python."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import montegrad as mg
import numpy as np

DATA = Path(__file__).parents[2] / "examples" / "data"


class Workload(NamedTuple):
    samples: int
    params: list[mg.Param[Any]]
    model: Callable[[], Any]


def normal(estimator: str) -> Workload:
    mu, sigma, k = mg.Param("mu", 1.0), mg.Param("sigma", 0.5), mg.Param("k", 3.0)

    def model() -> mg.Real:
        z = mg.sample(mg.Normal(mu, sigma), estimator)
        return (z - k) ** 2 + mg.cos(z)

    return Workload(1 << 24, [mu, sigma, k], model)


def mean_field(size: int, amplitude: float, centre: float) -> list[mg.Param[Any]]:
    return [
        mg.Param("loc", [amplitude * math.sin(i + 1) for i in range(size)]),
        mg.Param("log_scale", [centre + 0.25 * math.cos(i + 1) for i in range(size)]),
    ]


def funnel_elbo(samples: int) -> Workload:
    loc, log_scale = mean_field(32, 0.5, -0.5)

    def model() -> mg.Real:
        z = mg.sample(mg.DiagonalNormal(loc, mg.exp(log_scale)))
        v, x = z[0], z[1:]
        return -(v**2) / 18 - 0.5 * len(x) * v - 0.5 * mg.exp(-v) * (x @ x) + mg.sum(log_scale)

    return Workload(samples, [loc, log_scale], model)


def logistic_elbo() -> Workload:
    table = np.loadtxt(DATA / "breast_cancer.csv", delimiter=",", skiprows=1)
    rows, centred = len(table), table[:, :-1] - sum(table[:, :-1] / len(table))
    x = mg.Data("x", np.c_[centred / np.sqrt(sum(centred**2 / rows)), np.ones(rows)])
    y = mg.Data("y", table[:, -1])
    loc, log_scale = mean_field(x.shape[1], 0.1, -2)

    def model() -> mg.Real:
        w = mg.sample(mg.DiagonalNormal(loc, mg.exp(log_scale)))
        likelihood = mg.sum(rows, lambda i: mg.Bernoulli.from_logit(x[i] @ w).log_prob(y[i]))
        return likelihood - 0.5 * (w @ w) + mg.sum(log_scale)

    return Workload(1 << 15, [loc, log_scale], model)


def asian_greeks() -> Workload:
    spot, vol = mg.Param("spot", 100.0), mg.Param("vol", 0.2)
    rate, strike = mg.Param("rate", 0.05), mg.Param("strike", 100.0)
    steps, dt = 252, 1 / 252

    def model() -> mg.Real:
        log_return = mg.Normal((rate - vol**2 / 2) * dt, vol * math.sqrt(dt))

        def day(_: mg.Int, state: tuple[mg.Real, mg.Real]) -> tuple[mg.Real, mg.Real]:
            price = state[0] * mg.exp(mg.sample(log_return))
            return price, state[1] + price

        _, total = mg.fold(steps, (spot, 0.0), day)
        return mg.exp(-rate) * mg.max(total / steps - strike, 0)

    return Workload(1 << 17, [spot, vol, rate, strike], model)


def policy_gradient() -> Workload:
    logits = mg.Param("logits", [[0.5 * math.cos(4 * s + a) for a in range(4)] for s in range(16)])
    reward = mg.Data(
        "reward", [[math.sin(s + 2 * a) + s / 16 for a in range(4)] for s in range(16)]
    )

    def act(_: mg.Int, state: mg.Int) -> mg.Int:
        action = mg.sample(mg.Categorical.from_logits(logits[state]))
        mg.add_cost(reward[state, action])
        return (5 * state + 3 * action + 1) % 16

    def model() -> None:
        mg.fold(32, 0, act)

    return Workload(1 << 17, [logits], model)


def gamma_implicit() -> Workload:
    shape, rate = mg.Param("shape", 2.5), mg.Param("rate", 1.5)
    return Workload(1 << 21, [shape, rate], lambda: (mg.sample(mg.Gamma(shape, rate)) - 1) ** 2)


def heston_greeks() -> Workload:
    start = {"spot": 100, "v0": 0.04, "kappa": 1.5, "theta": 0.04, "xi": 0.3, "rho": -0.7}
    params = [mg.Param(name, x) for name, x in (start | {"rate": 0.05, "strike": 100}).items()]
    spot, v0, kappa, theta, xi, rho, rate, strike = params
    dt = 1 / 64

    def step(_: mg.Int, state: tuple[mg.Real, mg.Real]) -> tuple[mg.Real, mg.Real]:
        x, v = state
        floored = mg.max(v, 0)
        spread = mg.sqrt(floored * dt)
        z1, z2 = mg.sample(mg.Normal(0, 1)), mg.sample(mg.Normal(0, 1))
        return (
            x + (rate - floored / 2) * dt + spread * (rho * z1 + mg.sqrt(1 - rho**2) * z2),
            v + kappa * (theta - floored) * dt + xi * spread * z1,
        )

    def model() -> mg.Real:
        log_return, _ = mg.fold(64, (0.0, v0), step)
        return mg.exp(-rate) * mg.max(spot * mg.exp(log_return) - strike, 0)

    return Workload(1 << 17, list(params), model)


def local_volatility() -> Workload:
    grid = [math.sinh(2 * (2 * i / 199 - 1)) / 3 for i in range(200)]
    moneyness = mg.Data("moneyness", grid)
    vols = mg.Param("vols", [0.2 - 0.05 * x + 0.1 * x * x for x in grid])
    dt = 1 / 64

    def step(_: mg.Int, x: mg.Real) -> mg.Real:
        vol = mg.interpolate(moneyness, vols, x)
        return x + (0.05 - vol**2 / 2) * dt + vol * math.sqrt(dt) * mg.sample(mg.Normal(0, 1))

    def model() -> mg.Real:
        return 100 * math.exp(-0.05) * mg.max(mg.exp(mg.fold(64, 0.0, step)) - 1, 0)

    return Workload(1 << 17, [vols], model)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "normal_pathwise": lambda: normal("pathwise"),
    "normal_score": lambda: normal("score"),
    "funnel_elbo": lambda: funnel_elbo(1 << 19),
    "logistic_elbo": logistic_elbo,
    "asian_greeks": asian_greeks,
    "policy_gradient": policy_gradient,
    "small_step": lambda: funnel_elbo(64),
    "heston_greeks": heston_greeks,
    "local_volatility": local_volatility,
    "gamma_implicit": gamma_implicit,
}
