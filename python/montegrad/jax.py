"""montegrad inside JAX."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ._errors import fail, unsigned
from ._expectation import inputs_of, refuse_gradient, value_and_gradients
from ._inputs import Param
from ._program import Runnable

__all__ = ["expectation"]


def _words_of(seed: Any) -> Any:
    """The seed as two 32-bit words, high then low, since JAX may have no wider type."""
    if isinstance(seed, numbers.Real):
        return np.array(divmod(unsigned(seed, "seed"), 2**32), np.uint32)
    if jnp.issubdtype(seed.dtype, jax.dtypes.prng_key) or seed.shape == (2,):
        return jax.random.bits(seed, (2,), jnp.uint32)
    if seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer):
        fail(f"seed is {seed.dtype} of shape {seed.shape}; it must be one integer, or a key.")
    return jnp.stack([seed >> 32 if seed.dtype.itemsize > 4 else 0 * seed, seed]).astype(jnp.uint32)


def expectation(
    program: Runnable,
    inputs: Mapping[Any, Any],
    *,
    samples: int | None = None,
    seed: Any = 0,
    threads: int | None = None,
) -> jax.Array:
    """The program's objective, as a differentiable function of the arrays in `inputs`.

    That maps each `Param` or `Data` to its value for this call. It works under `jit`, `grad`, `jvp`
    and `vmap`, and has no second derivative. `seed` is an integer or a key, and may be traced: give
    each step of training its own. An estimate's warnings become `EstimateWarning`s.
    """
    keys = inputs_of(program, inputs)
    arrays = [jnp.asarray(x) for x in inputs.values()]
    dtype = jnp.result_type(float, *arrays)
    run = {"samples": None if samples is None else unsigned(samples, "samples"), "threads": threads}
    shapes = [jax.ShapeDtypeStruct(shape, dtype) for shape in [(), *(key.shape for key in keys)]]

    def on_host(words: Any, *values: Any) -> list[Any]:
        high, low = np.asarray(words).tolist()
        given = zip(keys, map(np.asarray, values), strict=True)
        value, gradients = value_and_gradients(program, given, run | {"seed": high << 32 | low})
        return [np.asarray(x, dtype) for x in (value, *gradients)]

    def evaluate(*operands: Any) -> list[Any]:
        # An error in a callback would come back as JAX's own, so it is used only where it must be.
        if any(isinstance(x, jax.core.Tracer) for x in operands):
            return jax.pure_callback(on_host, shapes, *operands, vmap_method="sequential")
        return list(map(jnp.asarray, on_host(*operands)))

    @jax.custom_jvp
    def objective(*operands: Any) -> Any:
        return evaluate(*operands)[0]

    def with_tangent(operands: Any, tangents: Any) -> tuple[Any, Any]:
        value, *gradients = evaluate(*operands)
        slope = jnp.zeros((), dtype)
        for key, gradient, tangent in zip(keys, gradients, tangents[1:], strict=True):
            if isinstance(tangent, SymbolicZero):
                continue
            if not isinstance(key, Param):
                refuse_gradient(key)
            slope += jnp.sum(gradient * tangent)
        return value, slope

    objective.defjvp(with_tangent, symbolic_zeros=True)
    return objective(_words_of(seed), *arrays)
