"""The workloads in JAX. A variant is a PRNG name followed by options, joined by `+`.

chunkK   lax.map over chunks of 2**K samples
cores    one XLA device per CPU core (small chunks otherwise use one core)
forward  forward-mode differentiation
scan     asian_greeks only: lax.scan in place of cumsum
stream   asian_greeks only: draw one time step at a time and store no paths
unrollN  unroll each lax.scan over time N steps, so that they fuse
stderr   also return standard errors, from per-sample gradients
loop     many dependent steps inside one jit, timed per step
graph    CUDA only: XLA captures loops, too, in CUDA graphs
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

import common as c
from training_data import number_after

Pair = tuple[Array, Array]
Blocks = list[Array]
Model = Callable[[Blocks, Array, int], Array]
"""(theta, key, n) -> n surrogate values. Last axis of theta: 1, or n for stderr."""


Scan = Callable[..., tuple[Any, Any]]
"""lax.scan, with the variant's unrolling."""


def cost(z: Array, k: Array) -> Array:
    return (z - k) ** 2 + jnp.cos(z)


def leave_one_out(value: Array) -> Array:
    """Subtract from each sample (last axis) the mean of the others."""
    n = value.shape[-1]
    return lax.stop_gradient(value - value.mean(-1, keepdims=True)) * (n / (n - 1))


def normal_pathwise(theta: Blocks, key: Array, n: int) -> Array:
    mu, sigma, k = theta
    return cost(mu + sigma * random.normal(key, (n,)), k)


def normal_score(theta: Blocks, key: Array, n: int) -> Array:
    mu, sigma, k = theta
    z = lax.stop_gradient(mu + sigma * random.normal(key, (n,)))
    value = cost(z, k)
    log_q = -0.5 * ((z - mu) / sigma) ** 2 - jnp.log(sigma)
    return value + leave_one_out(value) * log_q


def mean_field(theta: Blocks, key: Array, n: int) -> Pair:
    """Return (dim, n) draws and the entropy."""
    loc, log_scale = theta
    return loc + jnp.exp(log_scale) * random.normal(key, (len(loc), n)), log_scale.sum(0)


def funnel_elbo(theta: Blocks, key: Array, n: int) -> Array:
    z, entropy = mean_field(theta, key, n)
    v, x = z[0], z[1:]
    return entropy - v**2 / 18 - 0.5 * (len(x) * v + jnp.exp(-v) * (x**2).sum(0))


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """With this rule XLA drops the value and evaluates only the sigmoid."""
    return jax.nn.softplus(x)


softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))


def logistic_elbo(theta: Blocks, key: Array, n: int) -> Array:
    x, y = c.breast_cancer()
    w, entropy = mean_field(theta, key, n)
    likelihood = jnp.asarray(y @ x) @ w - softplus(jnp.asarray(x) @ w).sum(0)
    return entropy + likelihood - 0.5 * (w**2).sum(0)


def running_sum(scan: Scan, x: Array, *, reverse: bool = False) -> Array:
    """On CPU this is several times faster than cumsum."""
    return scan(lambda s, v: (s + v, s + v), jnp.zeros_like(x[0]), x, reverse=reverse)[1]


def asian_greeks(
    theta: Blocks, key: Array, n: int, scan: Scan = lax.scan, how: str = "cumsum"
) -> Array:
    spot, sigma, rate, strike = theta
    steps = jnp.arange(1.0, c.ASIAN_STEPS + 1)
    drift, vol = (rate - sigma**2 / 2) / len(steps), sigma / len(steps) ** 0.5

    def advance(carry: Pair, x: Pair) -> tuple[Pair, None]:
        walk = carry[0] + random.normal(x[1], (n,))
        return (walk, carry[1] + jnp.exp(drift * x[0] + vol * walk)), None

    if how == "stream":
        start = (jnp.zeros(n), jnp.zeros(n))
        (_, total), _ = scan(advance, start, (steps, random.split(key, len(steps))))
    else:
        eps = random.normal(key, (len(steps), n))
        walk = running_sum(scan, eps) if how == "scan" else eps.cumsum(0)
        total = jnp.exp(drift * steps[:, None] + vol * walk).sum(0)
    return jnp.exp(-rate) * jax.nn.relu(spot * total / len(steps) - strike)


def gamma_implicit(theta: Blocks, key: Array, n: int) -> Array:
    shape, rate = theta
    return (random.gamma(key, shape, (n,)) / rate - 1) ** 2


def take(table: Array | np.ndarray, index: Array) -> Array:
    flat = jnp.asarray(table).ravel()
    return flat.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def policy_gradient(theta: Blocks, key: Array, n: int, scan: Scan = lax.scan) -> Array:
    log_prob = jax.nn.log_softmax(theta[0].reshape(c.STATES, c.ACTIONS))
    cdf = lax.stop_gradient(jnp.exp(log_prob).cumsum(1)).T

    def act(state: Array, u: Array) -> Pair:
        pair = state * c.ACTIONS + sum(u >= take(edge, state) for edge in cdf[:-1])
        return take(c.NEXT_STATE, pair), pair

    _, pairs = scan(act, jnp.zeros(n, int), random.uniform(key, (c.HORIZON, n)))
    to_go = running_sum(scan, take(c.REWARD, pairs), reverse=True)
    return (leave_one_out(to_go) * take(log_prob, pairs)).sum(0)


def heston_greeks(theta: Blocks, key: Array, n: int, scan: Scan = lax.scan) -> Array:
    spot, v0, kappa, level, xi, rho, rate, strike = theta
    dt = 1 / c.PATH_STEPS

    def advance(carry: Pair, key: Array) -> tuple[Pair, None]:
        x, v = carry
        z1, z2 = random.normal(key, (2, n))
        floored = jax.nn.relu(v)
        spread = jnp.where(v > 0, jnp.sqrt(jnp.where(v > 0, v, 1) * dt), 0)
        x += (rate - floored / 2) * dt + spread * (rho * z1 + jnp.sqrt(1 - rho**2) * z2)
        return (x, v + kappa * (level - floored) * dt + xi * spread * z1), None

    start = (jnp.zeros(n), jnp.zeros(n) + v0)
    (x, _), _ = scan(advance, start, random.split(key, c.PATH_STEPS))
    return jnp.exp(-rate) * jax.nn.relu(spot * jnp.exp(x) - strike)


def local_volatility(theta: Blocks, key: Array, n: int, scan: Scan = lax.scan) -> Array:
    knots, vols, dt = jnp.asarray(c.KNOTS), theta[0][:, 0], 1 / c.PATH_STEPS
    slopes = jnp.diff(vols) / jnp.diff(knots)

    def advance(x: Array, eps: Array) -> tuple[Array, None]:
        inside = jnp.clip(x, knots[0], knots[-1])
        cell = jnp.searchsorted(knots[1:-1], inside, method="scan_unrolled")
        vol = take(vols, cell) + take(slopes, cell) * (inside - take(knots, cell))
        return x + (0.05 - vol**2 / 2) * dt + vol * dt**0.5 * eps, None

    x, _ = scan(advance, jnp.zeros(n), random.normal(key, (c.PATH_STEPS, n)))
    return 100 * jnp.exp(-0.05) * jax.nn.relu(jnp.exp(x) - 1)


MODELS: dict[str, Model] = {
    "normal_pathwise": normal_pathwise,
    "normal_score": normal_score,
    "funnel_elbo": funnel_elbo,
    "logistic_elbo": logistic_elbo,
    "asian_greeks": asian_greeks,
    "gamma_implicit": gamma_implicit,
    "policy_gradient": policy_gradient,
    "small_step": funnel_elbo,
    "heston_greeks": heston_greeks,
    "local_volatility": local_volatility,
}


def blocks(name: str, theta: Array) -> Blocks:
    """Per-sample gradients are twice as fast by block as for one flat vector."""
    if name in ("policy_gradient", "local_volatility"):
        return [theta]
    return jnp.split(theta, 2) if name.endswith(("elbo", "step")) else list(theta)


def capture_loops() -> None:
    """Call it before JAX starts its back end."""
    os.environ["XLA_FLAGS"] = (
        "--xla_gpu_enable_command_buffer=FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,WHILE,CONDITIONAL"
        " --xla_gpu_graph_min_graph_size=1"
    )


def build(name: str, options: list[str], samples: int, device: str) -> c.Step:
    """Configure JAX, so call this once per process."""
    cores = len(os.sched_getaffinity(0)) if "cores" in options else 1
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_num_cpu_devices", cores)
    jax.config.update("jax_cpu_enable_async_dispatch", cores > 1)
    jax.config.update("jax_default_matmul_precision", "highest")  # float32, not TF32
    if "graph" in options:
        capture_loops()
    model = MODELS[name]
    for how in {"scan", "stream"}.intersection(options):
        model = partial(asian_greeks, how=how)
    if steps := number_after("unroll", options):
        model = partial(cast("Callable[..., Array]", model), scan=partial(lax.scan, unroll=steps))
    n = c.chunk_size(options, samples // cores)
    chunks = -(-samples // (cores * n))  # per core, rounded up

    def moments(theta: Array, key: Array) -> Array:
        def values(t: Array) -> Array:
            return model(blocks(name, t[:, None]), key, n)

        if "stderr" not in options:
            diff = jax.jacfwd if "forward" in options else jax.grad
            return diff(lambda t: values(t).mean())(theta)
        if "forward" in options:
            each = [jax.jacfwd(values)(theta).T]
        else:
            parts = blocks(name, theta[:, None])
            copies = [jnp.broadcast_to(p, (*p.shape[:-1], n)) for p in parts]
            each = jax.grad(lambda t: model(t, key, n).sum())(copies)
        return jnp.stack([jnp.hstack([(g**k).mean(-1) for g in each]) for k in (1, 2)])

    def estimate(seed: Array, theta: Array) -> Pair:
        key = random.key(seed, impl=options[0])
        if chunks == 1:
            return seed + cores, moments(theta, key)
        parts = lax.map(partial(moments, theta), random.split(key, chunks))
        return seed + cores, parts.mean(0)

    def loop(seed: Array, theta: Array) -> Pair:
        def ascend(_: int, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            seed, gradient = estimate(*carry[:2])
            # A real dependence, too small to move theta away from the reference.
            return seed, carry[1] + 1e-20 * gradient, gradient

        seed, _, gradient = lax.fori_loop(0, c.LOOP_STEPS, ascend, (seed, theta, theta))
        return seed, gradient

    # Dispatch to each device by hand: in JAX 0.10.2 Philox fails under shard_map.
    compiled = jax.jit(loop if "loop" in options else estimate)
    devices = jax.devices()[:cores]
    theta = c.WORKLOADS[name].theta.astype(np.float32)
    thetas = [jax.device_put(theta, d) for d in devices]
    seeds = [jax.device_put(np.int32(i), d) for i, d in enumerate(devices)]

    def step() -> Array | np.ndarray:
        seeds[:], parts = zip(*map(compiled, seeds, thetas), strict=True)
        out = np.mean(parts, 0) if cores > 1 else parts[0].block_until_ready()
        if "stderr" in options:
            mean, square = np.asarray(out)
            return np.stack([mean, np.sqrt((square - mean**2) / (samples - 1))])
        return out

    return step
