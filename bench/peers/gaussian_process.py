"""Time a Gaussian process's step in JAX and in montegrad. The one argument is the build folder."""

import json
import subprocess
import sys
import timeit
from pathlib import Path

import jax
import jax.numpy as jnp


def jax_milliseconds(points: int, steps: int) -> float:
    x = 10 * jnp.arange(points) / points
    y = jnp.sin(x)

    def likelihood(loc: jax.Array, noise: jax.Array) -> jax.Array:
        z = jnp.exp(loc + 0.1 * noise)
        kernel = z[0] * jnp.exp(-(((x[:, None] - x) / z[1]) ** 2) / 2) + z[2] * jnp.eye(points)
        factor = jax.lax.linalg.cholesky(kernel, symmetrize_input=False)
        whitened = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return -whitened @ whitened / 2 - jnp.log(jnp.diag(factor)).sum()

    def step(loc: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        value, slope = jax.value_and_grad(likelihood)(loc, noise)
        return loc + 1e-7 * slope, value

    noises = jax.random.normal(jax.random.key(0), (steps, 3))
    train = jax.jit(lambda loc: jax.lax.scan(step, loc, noises)[0])
    start = jnp.array([0.0, 0.0, -1.0])
    return (
        1000
        * min(timeit.repeat(lambda: train(start).block_until_ready(), number=1, repeat=5))
        / steps
    )


def our_milliseconds(build: Path, points: int) -> float:
    only = f"--benchmark_filter=inference/gaussian_process_{points}/cpu"
    command = [
        str(build / "bench/montegrad_bench"),
        only,
        "--benchmark_format=json",
        "--benchmark_repetitions=5",
    ]
    runs = json.loads(subprocess.check_output(command))["benchmarks"]
    return min(run["real_time"] for run in runs if run["run_type"] == "iteration")


def main() -> None:
    for points, steps in ((100, 200), (500, 10)):
        ours, theirs = our_milliseconds(Path(sys.argv[1]), points), jax_milliseconds(points, steps)
        print(f"{points} points: {ours:.3g} ms a step, and JAX {theirs / ours:.2f} times that")


if __name__ == "__main__":
    main()
