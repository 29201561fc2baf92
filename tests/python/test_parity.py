"""The same bits from Python as from C++: for the cases of parity.cpp, and for the workloads."""

import functools
import json
import subprocess

import montegrad as mg
import numpy as np
import pytest

from workloads import WORKLOADS

RUN = {"samples": 4096, "seed": 5}


class Rayleigh:
    def __init__(self, scale):
        self.scale = scale

    def support(self):
        return mg.Support(low=0)

    def draw(self):
        return self.scale * mg.sqrt(-2 * mg.log(mg.standard_uniform()))

    def log_prob(self, x):
        return mg.log(x / self.scale**2) - (x / self.scale) ** 2 / 2


LAWS = {
    "Bernoulli": lambda a: mg.Bernoulli.from_prob(a),
    "Beta": lambda a: mg.Beta(a, 2),
    "Binomial": lambda a: mg.Binomial.from_logit(5, a),
    "Categorical": lambda a: mg.Categorical.from_logits([a, 2]),
    "Cauchy": lambda a: mg.Cauchy(a, 2),
    "DiagonalNormal": lambda a: mg.DiagonalNormal([a, 2], [1, 3]),
    "Dirichlet": lambda a: mg.Dirichlet([a, 2]),
    "Exponential": lambda a: mg.Exponential(a),
    "Gamma": lambda a: mg.Gamma(rate=2, concentration=a),
    "Geometric": lambda a: mg.Geometric.from_prob(a),
    "Gumbel": lambda a: mg.Gumbel(a, 2),
    "HalfCauchy": lambda a: mg.HalfCauchy(a),
    "HalfNormal": lambda a: mg.HalfNormal(a),
    "InverseGamma": lambda a: mg.InverseGamma(3, a),
    "Laplace": lambda a: mg.Laplace(a, 2),
    "LKJCholesky": lambda a: mg.LKJCholesky(3, a),
    "Logistic": lambda a: mg.Logistic(a, 2),
    "LogNormal": lambda a: mg.LogNormal(a, 2),
    "Mixture": lambda a: mg.Mixture([a, 2], lambda k: mg.Normal(k, a)),
    "Multinomial": lambda a: mg.Multinomial.from_probs(4, [a, 2]),
    "MultivariateNormal": lambda a: mg.MultivariateNormal([a, 2], [[1, 0], [a, 2]]),
    "NegativeBinomial": lambda a: mg.NegativeBinomial.from_prob(3, a),
    "Normal": lambda a: mg.Normal(a, 2),
    "OrderedLogistic": lambda a: mg.OrderedLogistic(a, [0, 1]),
    "Poisson": lambda a: mg.Poisson(a),
    "Rayleigh": Rayleigh,
    "RelaxedBernoulli": lambda a: mg.RelaxedBernoulli.from_logit(2, a),
    "RelaxedCategorical": lambda a: mg.RelaxedCategorical.from_logits(2, [a, 2]),
    "StudentT": lambda a: mg.StudentT(5, a, 2),
    "TanhNormal": lambda a: mg.TanhNormal(a, 2),
    "Transformed": lambda a: mg.Transformed(mg.Gumbel(a, 2), mg.Monotone.softplus()),
    "TruncatedNormal": lambda a: mg.TruncatedNormal(a, 2, 0, 3),
    "Uniform": lambda a: mg.Uniform(a, 2),
    "UniformInt": lambda a: mg.UniformInt(5),
    "VonMises": lambda a: mg.VonMises(a, 2),
    "Weibull": lambda a: mg.Weibull(a, 2),
}


def draw(a):
    return mg.sample(mg.Normal(a, 1))


def of_law(make, a):
    z, log_prob = mg.sample_with_log_prob(make(a))
    return mg.sin(z[1, 0] if len(z.shape) == 2 else z[0] if z.shape else z) + a * log_prob


MODELS = {name: functools.partial(of_law, make) for name, make in LAWS.items()} | {
    "boundary": lambda a: mg.select(mg.sample(mg.Gamma(2, 1)) > a, 1, 0),
    "until": lambda a: mg.fold_until(9, 0.0, lambda x: x > 1, lambda i, x: x + draw(a)),
    "enumerated": lambda a: mg.sin(mg.sample(mg.Bernoulli.from_prob(a), estimator="enumerate")),
    "importance": lambda a: mg.sin(mg.importance.sample(mg.Normal(a, 1), mg.Normal(1, 2))),
    "weighted": lambda a: mg.vi.importance_weighted(4, mg.Normal(a, 1), lambda z: -(z**2)),
    "tail_mean": lambda a: mg.across.tail_mean(draw(a), 0.9),
    "linalg": lambda a: mg.linalg.log_determinant([[mg.exp(draw(a)) + 1, 1], [1, 2]]),
}


@pytest.fixture(scope="module", params=["float32", "float64"])
def options(request):
    return {"device": "cpu", "precision": request.param}


@pytest.fixture(scope="module")
def cpp(build, options):
    printed = subprocess.check_output(
        [build / "tests/python/parity", options["precision"]], text=True
    )
    return {name: list(map(float.fromhex, x)) for name, *x in map(str.split, printed.splitlines())}


@pytest.fixture
def a():
    return mg.Param("a", 0.7)


def numbers(*statistics):
    return [x for s in statistics for x in (s.mean, s.std_error)]


@pytest.mark.parametrize("name", MODELS)
def test_a_model(cpp, options, a, name):
    e = mg.compile(lambda: MODELS[name](a), **options).estimate(**RUN)
    assert numbers(e.value(), e.grad(a)) == cpp[name]


def test_outputs_and_hessians(cpp, options, a):
    waves = mg.Output("waves")
    program = mg.compile(lambda: waves.record(mg.sin([1, 2] * draw(a))), hessian=[a], **options)
    e = program.estimate(**RUN)
    assert numbers(e.output(waves, 0).grad(a), e.output(waves, -1).hessian(a, a)) == cpp["hessian"]


def test_training_and_solving(cpp, options, a):
    program = mg.compile(lambda: (draw(a) - 2) ** 2, **options)
    history = mg.minimize(program, method=mg.Adam(0.1), steps=20, schedule=mg.cosine_decay())
    assert [history.values[-1].mean, a.get()] == cpp["minimize"]
    solution = mg.Solver(program, std_error=0.01).minimize()
    assert numbers(solution.param(a), solution.estimate().value()) == cpp["solver"]


def test_an_outside_cost(cpp, options, a):
    e = mg.compile_external(lambda: mg.Normal(a, 1), **options).estimate(
        np.floor, chunk=1000, **RUN
    )
    assert numbers(e.value(), e.grad(a)) == cpp["outside"]


def test_a_fit(cpp, options):
    def bayesian(m):
        m.observe(mg.Poisson(m.latent("rate", mg.Gamma(2, 1))), [3, 5, 4])

    fit = mg.vi.fit(bayesian, **options)
    assert [fit.mean("rate"), fit.elbo().mean] == cpp["fit"]


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload(build, device, name):
    command = [build / "bench/montegrad_inspect", "gradient", name, device, "4096"]
    _, params, model = WORKLOADS[name]()
    e = mg.compile(model, device=device).estimate(samples=4096, seed=1)
    ours = np.vstack(
        [
            np.column_stack([np.ravel(x) for x in numbers(s)])
            for s in (e.value(), *map(e.grad, params))
        ]
    )
    assert ours.tolist() == json.loads(subprocess.check_output(command))["statistics"]
