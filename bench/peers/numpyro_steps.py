"""Time the mean-field steps of ../mean_field.cpp beside NumPyro's SVI, inside one `lax.scan`."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Trace_ELBO, init_to_value
from numpyro.infer.autoguide import AutoDiagonalNormal

from ours import Montegrad

STEPS = 2000
# A step's time does not depend on the values of its data.
rng = np.random.default_rng(0)
RETURNS = jnp.asarray(rng.normal(5, 2, 200))
REGIMES = jnp.asarray(rng.normal(rng.choice([3, 9], 100)))
CLUSTERS = jnp.asarray(rng.normal(rng.choice([-2.75, 2.85], 1000)))
COUNTY, STOREY, RADON = rng.integers(85, size=919), rng.integers(2, size=919), rng.normal(size=919)


def flat(name: str, support: dist.constraints.Constraint, *shape: int) -> jax.Array:
    return numpyro.sample(name, dist.ImproperUniform(support, (), shape))


def garch() -> None:
    mu, alpha0 = flat("mu", dist.constraints.real), flat("alpha0", dist.constraints.positive)
    alpha1 = numpyro.sample("alpha1", dist.Uniform())
    beta1 = (1 - alpha1) * numpyro.sample("share", dist.Uniform())
    numpyro.factor("jacobian", jnp.log1p(-alpha1))
    shocks = alpha0 + alpha1 * (RETURNS - mu) ** 2
    _, variances = jax.lax.scan(lambda v, shock: (shock + beta1 * v, v), 0.25, shocks)
    numpyro.sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=RETURNS)


def hidden_markov() -> None:
    low = numpyro.sample("low", dist.Uniform().expand([2]).to_event())
    mu = flat("mu", dist.constraints.positive_ordered_vector, 2)
    moves = jnp.log(jnp.stack([low, 1 - low]))
    emitted = -((REGIMES[:, None] - mu) ** 2) / 2

    def step(before: jax.Array, seen: jax.Array) -> tuple[jax.Array, None]:
        return jax.nn.logsumexp(before + moves, axis=1) + seen, None

    last, _ = jax.lax.scan(step, emitted[0], emitted[1:])
    numpyro.factor("y", jax.nn.logsumexp(last) + dist.Normal(jnp.array([3, 10])).log_prob(mu).sum())


def gaussian_mixture() -> None:
    mu = flat("mu", dist.constraints.ordered_vector, 2)
    sigma = numpyro.sample("sigma", dist.HalfNormal(2).expand([2]).to_event())
    theta = numpyro.sample("theta", dist.Beta(5, 5))
    first, second = (dist.Normal(mu[k], sigma[k]).log_prob(CLUSTERS) for k in range(2))
    terms = jnp.logaddexp(jnp.log(theta) + first, jnp.log1p(-theta) + second)
    numpyro.factor("y", terms.sum() + dist.Normal(0, 2).log_prob(mu).sum())


def radon() -> None:
    mean, slope = (numpyro.sample(name, dist.Normal(0, 10)) for name in ("mean", "slope"))
    spread, noise = (numpyro.sample(name, dist.HalfNormal()) for name in ("spread", "noise"))
    level = mean + spread * numpyro.sample("raw", dist.Normal().expand([85]).to_event())
    numpyro.sample("y", dist.Normal(level[COUNTY] + slope * STOREY, noise), obs=RADON)


MODELS = {
    garch: {"mu": 5.0, "alpha0": 1.0},
    hidden_markov: {"mu": jnp.array([3.0, 10.0])},
    gaussian_mixture: {"mu": jnp.array([-2.0, 2.5])},
    radon: {},
}


def timer(model: Callable[[], None], samples: int, is_vectorised: bool) -> Callable[[], float]:
    guide = AutoDiagonalNormal(model, init_loc_fn=init_to_value(values=MODELS[model]))
    elbo = Trace_ELBO(samples, vectorize_particles=is_vectorised)
    svi = SVI(model, guide, numpyro.optim.Adam(0.001), elbo)
    start = svi.init(jax.random.key(0))
    train = jax.jit(lambda state: jax.lax.scan(lambda s, _: svi.update(s), state, length=STEPS)[1])
    if not np.isfinite(train(start)).all():
        raise RuntimeError(f"NumPyro's ELBO of {model.__name__} is not finite.")

    def microseconds() -> float:
        started = time.perf_counter()
        train(start).block_until_ready()
        return 1e6 * (time.perf_counter() - started) / STEPS

    return microseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="montegrad's build folder")
    montegrad = Montegrad(parser.parse_args().build, "cpu", scale=1, repeats=2)
    print("| Model | Samples | NumPyro, µs | montegrad | Ratio |\n|---|--:|--:|--:|--:|")
    for model in MODELS:
        for samples in (1, 16):
            ways = {True, samples == 1}
            peer = min((timer(model, samples, way) for way in ways), key=lambda run: run())
            pairs = [
                (peer(), 1e3 * montegrad.step_ms(model.__name__, samples, False)) for _ in range(9)
            ]
            theirs, ours = np.min(pairs, axis=0)  # a shared CPU changes speed
            cells = [
                model.__name__,
                samples,
                f"{theirs:.3g}",
                f"{ours:.3g}",
                f"{theirs / ours:.1f}x",
            ]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
