"""A mistake raises mg.Error with its line, and the user's own exception comes back as itself."""

import math

import montegrad as mg
import numpy as np
import pandas as pd
import pytest

from support import assert_right

mu, w = mg.Param("mu", 0.5), mg.Param("w", [1.0, 2.0, 3.0])
flags = mg.Data("flags", [False, True, True])


def draw():
    return mg.sample(mg.Normal(mu, 1))


IN_A_MODEL = [
    (lambda z: 1 if z > 0 else 0, "mg.select"),
    (lambda z: 0 < z < 1, "&"),
    (lambda z: max(z, 0), "mg.max"),
    (lambda z: math.exp(z), "mg.exp"),
    (lambda z: math.floor(z), "plain number"),
    (lambda z: np.exp(z), "Write mg.exp"),
    (lambda z: np.sum(w), "Write mg.sum"),
    (lambda z: np.where(z > 0, 1, 2), "Write mg.select"),
    (lambda z: np.linalg.cholesky(w), "Write mg.linalg.cholesky"),
    (lambda z: np.array([z, z]), "mg.Vector"),
    (lambda z: np.ones(3)[mg.to_int(z)], "mg.Data"),
    (lambda z: [1, 2][mg.to_int(z)], "mg.Data"),
    (lambda z: z > 0 & z < 1, "brackets"),
    (lambda z: w > 0, "one number"),
    (lambda z: w + [1, 2], r"\(3,\) and \(2,\)"),  # noqa: RUF005
    (lambda z: w @ np.ones((2, 3)), "inner sizes"),
    (lambda z: w[3], "3"),
    (lambda z: w[-4], "-4"),
    (lambda z: w[0.5], "whole number"),
    (lambda z: w[2:2], "empty"),
    (lambda z: w[0, 0], "2 indices"),
    (lambda z: w[np.ones(3, bool)], "mask"),
    (lambda z: w[flags], "mask"),
    (lambda z: w[[x > 1 for x in w]], "mask"),
    (lambda z: w[:, None], "reshape"),
    (lambda z: mg.sum(12, lambda t: t in {3, 6}), "set or a dictionary"),
    (lambda z: mg.sum(3000, lambda t: t**3), "within 32 bits"),
    (lambda z: mg.to_int(1e5 + z) ** 2, "within 32 bits"),
    (lambda z: mg.Int(3) % mg.to_int(0 * z), "divisor"),
    (lambda z: mg.sample(mg.vi.Flat(mg.Support(1, 6, True, 6))), "starts at 0"),
    (lambda z: pd.Series([1, 2, 3]) @ w, "mg.Data"),
    (lambda z: z + "1", "must be a number"),
    (lambda z: mg.Normal(w, 1), "DiagonalNormal"),
    (lambda z: mg.Bernoulli(0.5), "from_prob or from_logit"),
    (lambda z: mg.sample(mg.Normal), "such as"),
    (lambda z: mg.sample(mg.Normal(0, -1)), "scale"),
    (lambda z: mg.sample(mg.Normal(0, 1), estimator="best"), "one of 'automatic'"),
    (lambda z: mg.log(z), "log"),
    (lambda z: mg.fold(3, 0, lambda i, x: x + z), "start from 0.0"),
    (lambda z: mg.fold(3, (z, z), lambda i, x: z), "form of the state"),
    (lambda z: mg.sum(3, lambda i: None), "None"),
    (lambda z: mg.sum(z, lambda i: 1), "plain whole number"),
    (lambda z: mg.kl_divergence(mg.Normal(0, 1), mg.Gamma(1, 1)), "closed form"),
]


@pytest.mark.parametrize(("mistake", "advice"), IN_A_MODEL)
def test_a_mistake_in_a_model_names_its_line(mistake, advice):
    with pytest.raises(
        mg.Error, match=rf"test_mistakes.py:{mistake.__code__.co_firstlineno}\b.*{advice}"
    ):
        mg.compile(lambda: mistake(draw())).estimate(samples=64)


program = mg.compile(draw)
OUTSIDE = [
    (lambda: mu + 1, "outside a model"),
    (lambda: mg.compile(1.0), "function"),
    (lambda: mg.compile(draw, device="cuda"), "one of 'automatic', 'gpu'"),
    (lambda: mg.compile(draw, hessian=[mg.Data("d", 1)]), "d is Data"),
    (lambda: mg.compile(lambda: w), "mg.sum"),
    (lambda: program.estimate(sample=8), "no option sample here.*samples"),
    (lambda: program.estimate(samples=-1), "samples is -1"),
    (lambda: program.estimate(samples=2.5), "samples is 2.5"),
    (lambda: program.estimate(samples=0), "samples"),
    (lambda: program.estimate(seed=2**64), "seed is"),
    (lambda: program.estimate().grad("mu"), "the parameter is of type str"),
    (lambda: program.estimate().grad(w), "w"),
    (lambda: mg.minimize(program, method=mg.Adam), "such as"),
    (lambda: mg.minimize(draw), "mg.compile"),
    (lambda: mg.compile(draw, hessian=True), "a list of"),
    (lambda: np.linalg.norm(program.estimate().value()), "its .mean"),
    (lambda: mg.minimize(lambda **run: 1.0), "Estimate"),
    (lambda: mg.Trainer(program, "minimize").load("no/such/file"), "no/such/file"),
    (lambda: mg.compile_external(draw).estimate(lambda z: z[:5]), r"costs has shape \(5,\)"),
]


@pytest.mark.parametrize(("mistake", "advice"), OUTSIDE)
def test_a_mistake_outside_a_model_names_its_line(mistake, advice):
    with pytest.raises(mg.Error, match=rf"test_mistakes.py:\d+: .*{advice}"):
        mistake()


class OwnError(Exception):
    pass


def own_distribution(throw):
    members = {"support": lambda _: mg.Support(), "draw": throw, "log_prob": throw}
    return type("Own", (), members)()


CALLS_BACK = [
    lambda throw: mg.compile(throw),
    lambda throw: mg.compile(lambda: mg.fold(2, 0.0, lambda i, x: mg.sum(2, throw))),
    lambda throw: mg.compile(
        lambda: mg.sample(mg.Mixture([0, 0], lambda k: own_distribution(throw)))
    ),
    lambda throw: mg.compare(throw),
    lambda throw: program.estimate(on_progress=throw),
    lambda throw: mg.minimize(program, on_step=throw),
    lambda throw: mg.minimize(program, schedule=throw),
    lambda throw: mg.Solver(throw).minimize(),
    lambda throw: mg.vi.fit(throw),
    lambda throw: mg.compile_external(draw).estimate(throw),
]


@pytest.mark.parametrize("kind", [OwnError, KeyboardInterrupt, StopIteration])
@pytest.mark.parametrize("call", CALLS_BACK)
def test_an_exception_comes_back_as_itself(call, kind):
    thrown = kind()

    def throw(*_, **__):
        raise thrown

    with pytest.raises(kind) as caught:
        call(throw)
    assert caught.value is thrown
    assert caught.traceback[-1].name == "throw"
    assert_right(program.estimate().grad(mu), 1)


def test_a_model_may_catch_its_own_exception():
    def model():
        try:
            return mg.sum(3, lambda i: 1 / 0)
        except ZeroDivisionError:
            return 2 * draw()

    assert_right(mg.compile(model).estimate().grad(mu), 2)


def test_what_outlives_its_model_is_refused():
    kept = []
    mg.compile(lambda: kept.append(draw()) or kept[0])
    with pytest.raises(mg.Error, match="another model"):
        mg.compile(lambda: kept[0] + 1)
    mg.vi.fit(lambda m: kept.append(m) or m.record("y", m.latent("x", mg.Normal(0, 1))))
    with pytest.raises(mg.Error, match="outside the call"):
        mg.compile(lambda: kept[-1].add_log_prob(1))


def test_a_body_that_updates_an_outer_variable_is_warned_of():
    def model():
        time = 0.0

        def step(i, x):
            nonlocal time
            time += 0.1
            return x + time * draw()

        return mg.fold(10, 0.0, step)

    (warning,) = mg.compile(model).estimate().warnings()
    assert "updates time" in warning


def test_advice_is_spelled_for_python():
    with pytest.raises(mg.Error, match=r"Estimator\.") as caught:
        mg.compile(lambda: mg.sample(mg.Bernoulli.from_prob(mu), "pathwise"))
    assert "::" not in str(caught.value)


def test_a_method_that_updates_its_object_is_warned_of():
    class Clock:
        def __init__(self):
            self.time = 0

        def step(self, i, x):
            self.time += 1
            return x + self.time * draw()

    (warning,) = mg.compile(lambda: mg.fold(4, 0.0, Clock().step)).estimate().warnings()
    assert "updates self.time" in warning
