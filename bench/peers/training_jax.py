"""The training workloads in JAX. A variant is a PRNG name followed by options, joined by `+`.

rowsN    regressions: value and gradient by hand, N rows at a time so that they stay in cache
columns  regressions: the rows of the data lie along the fast axis
sorted   hierarchy: the rows are sorted by group beforehand
stepsN   policy_network: score N steps at a time
unrollN  policy_network: unroll the play N steps
cores    one XLA device for each core, with a share of the rows or samples
loop     100 steps inside one jit
graph    CUDA only: XLA captures loops, too, in CUDA graphs
"""

import os
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn, random

import training_data as d
from jax_peer import capture_loops

Params = list[Array]
State = tuple[Params, Params, Params, Array]
"""The parameters, Adam's two moments, and the steps taken."""
LOOP_STEPS = 100


@dataclass(frozen=True)
class Objectives:
    """Each gives one device's term of the objective."""

    samples: int
    options: list[str]
    devices: int

    def draw(self, p: Params, key: Array) -> tuple[Array, Array]:
        """A column for each sample, and the prior with the entropy."""
        noise = random.normal(key, (len(p[0]), self.samples))
        z = p[0][:, None] + jnp.exp(p[1])[:, None] * noise
        return z, (p[1].sum() - jnp.square(z).sum() / (2 * self.samples)) / self.devices

    def own_key(self, key: Array) -> Array:
        return random.fold_in(key, lax.axis_index("cores")) if self.devices > 1 else key

    def regression(self, name: str, p: Params, key: Array, x: Array, y: Array) -> Array:
        link, slope = (jnp.exp, jnp.exp) if name == "poisson" else (nn.softplus, nn.sigmoid)
        w, rest = self.draw(p, key)
        by_columns = "columns" in self.options
        w = w[:, 0] if self.samples == 1 else w.T if by_columns else w
        y = y if self.samples == 1 or by_columns else y[..., None]
        if d.number_after("rows", self.options) is None:
            t = w @ x if by_columns else x @ w
            return rest + (y * t - link(t)).sum() / self.samples
        frozen = lax.stop_gradient(w)

        def add(sums: Params, block: Params) -> tuple[Params, None]:
            x, y = block
            t = frozen @ x if by_columns else x @ frozen
            pull = (y - slope(t)) @ x.T if by_columns else x.T @ (y - slope(t))
            return [sums[0] + (y * t - link(t)).sum(), sums[1] + pull], None

        (value, gradient), _ = lax.scan(add, [jnp.zeros(()), jnp.zeros_like(w)], [x, y])
        return rest + (value + jnp.vdot(gradient, w - frozen)) / self.samples

    def logistic(self, p: Params, key: Array, x: Array, y: Array) -> Array:
        return self.regression("logistic", p, key, x, y)

    def poisson(self, p: Params, key: Array, x: Array, y: Array) -> Array:
        return self.regression("poisson", p, key, x, y)

    def hierarchy(self, p: Params, key: Array, group: Array, y: Array) -> Array:
        z, rest = self.draw(p, key)
        mu, log_tau, log_sigma = z[-3:]
        effect = z.at[group].get(
            mode="promise_in_bounds", indices_are_sorted="sorted" in self.options
        )
        squares = jnp.square(y[:, None] - mu - jnp.exp(log_tau) * effect).sum(0)
        return rest - (len(y) * log_sigma + squares * jnp.exp(-2 * log_sigma) / 2).mean()

    def autoencoder(self, p: Params, key: Array, images: Array) -> Array:
        for_rows, for_noise = random.split(self.own_key(key))
        x = images[random.randint(for_rows, (self.samples // self.devices,), 0, len(images))]
        loc, log_scale = jnp.split(nn.relu(x @ p[0] + p[1]) @ p[2] + p[3], 2, 1)
        z = loc + jnp.exp(log_scale) * random.normal(for_noise, loc.shape)
        t = nn.relu(z @ p[4] + p[5]) @ p[6] + p[7]
        kl = (jnp.square(loc) + jnp.exp(2 * log_scale) - 1) / 2 - log_scale
        return ((x * t - nn.softplus(t)).sum() - kl.sum()) / self.samples

    def policy_network(self, p: Params, key: Array, push: Array) -> Array:
        """It plays with no gradient, and then scores many steps in each product."""
        n = self.samples // self.devices

        def logits(p: Params, s: Array) -> Array:
            return jnp.tanh(jnp.tanh(s @ p[0] + p[1]) @ p[2] + p[3]) @ p[4] + p[5]

        def play(s: Array, gumbel: Array) -> tuple[Array, Params]:
            action = jnp.argmax(logits(frozen, s) + gumbel, -1)
            after = 0.95 * s + 0.1 * push[action]
            return after, [s, action, -jnp.square(after).mean(-1)]

        def score(p: Params, s: Array, action: Array, weight: Array) -> Array:
            chosen = nn.log_softmax(logits(p, s)) * nn.one_hot(action, len(push))
            return jnp.vdot(weight, chosen.sum(-1))

        def add(total: Params, block: Params) -> tuple[Params, None]:
            return jax.tree.map(jnp.add, total, jax.grad(score)(frozen, *block)), None

        frozen = lax.stop_gradient(p)
        for_start, for_actions = random.split(self.own_key(key))
        noise = random.gumbel(for_actions, (d.STEPS, n, len(push)))
        start, unroll = (
            random.normal(for_start, (n, d.STATE)),
            d.number_after("unroll", self.options),
        )
        _, (s, action, reward) = lax.scan(play, start, noise, unroll=unroll or 1)
        to_go = lax.cumsum(reward, reverse=True)
        weight = (to_go - to_go.mean(1, keepdims=True)) * (n / (n - 1))
        rows = n * (d.number_after("steps", self.options) or d.STEPS)
        blocks = [a.reshape(-1, rows, *a.shape[2:]) for a in (s, action, weight)]
        gradient, _ = lax.scan(add, [jnp.zeros_like(a) for a in p], blocks)
        moved = sum(jnp.vdot(g, a - b) for g, a, b in zip(gradient, p, frozen, strict=True))
        return (reward.sum() + moved) / self.samples


def arrange(name: str, options: list[str], data: d.Arrays, devices: int) -> d.Arrays:
    """Lay the data out as the variant wants it, with a first axis for the devices."""
    if name in ("autoencoder", "policy_network"):
        return [np.stack([a] * devices) for a in data]
    if "sorted" in options:
        data = [a[np.argsort(data[0])] for a in data]
    rows = d.number_after("rows", options)
    lead = (devices, -1, rows) if rows else (devices, -1)
    first, y = (a.reshape(*lead, *a.shape[1:]) for a in data)
    return [np.ascontiguousarray(first.swapaxes(-1, -2)) if "columns" in options else first, y]


def build(
    name: str, samples: int, options: list[str], device: str, rate: float
) -> tuple[Callable[[], list[Array]], int]:
    """A call that trains and returns the last value and gradient, and the steps that it takes."""
    devices = len(os.sched_getaffinity(0)) if "cores" in options else 1
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_cpu_enable_async_dispatch", devices > 1)
    jax.config.update("jax_default_matmul_precision", "highest")  # float32, not TF32
    if "graph" in options:
        capture_loops()
    steps = LOOP_STEPS if "loop" in options and rate > 0 else 1
    objective = getattr(Objectives(samples, options, devices), name)

    def update(state: State, data: Params) -> tuple[State, list[Array]]:
        p, first, second, count = state
        count += 1
        key = random.key(count, impl=options[0])
        value, gradient = jax.value_and_grad(objective)(p, key, *data)
        if devices > 1:
            value, gradient = lax.psum((value, gradient), "cores")
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
        size, unbias = rate / (1 - 0.9**count), 1 / (1 - 0.999**count)
        p = jax.tree.map(
            lambda a, m, v: a + size * m / (jnp.sqrt(v * unbias) + 1e-8), p, first, second
        )
        return (p, first, second, count), [value, *(gradient if rate == 0 else [])]

    def loop(state: State, data: Params) -> tuple[State, list[Array]]:
        state, seen = lax.scan(lambda now, _: update(now, data), state, length=steps)
        return state, [a[-1] for a in seen]

    start, data = d.load(name)
    zeros = [np.zeros_like(a) for a in start]
    state = jax.tree.map(lambda a: np.stack([a] * devices), (start, zeros, zeros, np.int32(0)))
    data = arrange(name, options, data, devices)
    function = loop if "loop" in options else update
    if devices > 1:
        compiled = jax.pmap(function, "cores", donate_argnums=0)
        state, data = jax.pmap(lambda placed: placed)((state, data))
    else:
        compiled = jax.jit(function, donate_argnums=0)
        state, data = jax.tree.map(lambda a: jnp.array(a[0]), (state, data))

    def train() -> list[Array]:
        nonlocal state
        state, seen = jax.block_until_ready(compiled(state, data))
        return [np.asarray(a)[0] for a in seen] if devices > 1 and rate == 0 else seen

    return train, steps
