"""montegrad inside JAX."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ._arrays import floats
from ._errors import fail, unsigned
from ._expectation import inputs_of, refuse_second_derivative, require_params, value_and_gradients
from ._inputs import Input
from ._program import Runnable

__all__ = ["expectation"]


def _words_of(seed: Any) -> Any:
    """The seed as two 32-bit words, high then low, since JAX may have no wider type."""
    if not hasattr(seed, "shape") or isinstance(seed, numbers.Real):
        return np.array(divmod(unsigned(seed, "seed"), 2**32), np.uint32)
    if jnp.issubdtype(seed.dtype, jax.dtypes.prng_key) or seed.shape == (2,):
        return jax.random.bits(seed, (2,), jnp.uint32)
    if seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer):
        fail(f"seed is {seed.dtype} of shape {seed.shape}; it must be one integer, or a key.")
    return jnp.stack([seed >> 32 if seed.dtype.itemsize > 4 else 0 * seed, seed]).astype(jnp.uint32)


def _holds_jax(x: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(x))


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
    # JAX may narrow what it holds to 32 bits, so it is given only what is its own already.
    keys = [key for key in inputs_of(program, inputs) if _holds_jax(inputs[key])]
    plain = [(key, floats(x, key.name())) for key, x in inputs.items() if not _holds_jax(x)]
    arrays = [jnp.asarray(inputs[key]) for key in keys]
    for key, array in [*zip(keys, arrays, strict=True), *plain]:
        key._require_shape(array.shape)
    dtype = jnp.result_type(float, *arrays)
    run = {"samples": None if samples is None else unsigned(samples, "samples"), "threads": threads}

    def evaluate(wanted: list[Input[Any]], *operands: Any) -> list[Any]:
        def on_host(words: Any, *values: Any) -> list[Any]:
            high, low = np.asarray(words).tolist()
            given = [*zip(keys, map(np.asarray, values), strict=True), *plain]
            value, gradients = value_and_gradients(
                program, given, wanted, run | {"seed": high << 32 | low}
            )
            return [np.asarray(x, dtype) for x in (value, *gradients)]

        # An error in a callback would come back as JAX's own, so it is used only where it must be.
        if not any(isinstance(x, jax.core.Tracer) for x in operands):
            return list(map(jnp.asarray, on_host(*operands)))
        shapes = [jax.ShapeDtypeStruct(shape, dtype) for shape in [(), *(k.shape for k in wanted)]]
        return jax.pure_callback(on_host, shapes, *operands, vmap_method="sequential")

    def with_tangent(operands: Any, tangents: Any) -> tuple[Any, Any]:
        pairs = zip(keys, tangents[1:], strict=True)
        moved = {key: tangent for key, tangent in pairs if not isinstance(tangent, SymbolicZero)}
        require_params(moved)
        once = jax.custom_jvp(lambda *xs: evaluate(list(moved), *xs))
        once.defjvp(refuse_second_derivative)
        value, *gradients = once(*operands)
        terms = (jnp.sum(g * t) for g, t in zip(gradients, moved.values(), strict=True))
        return value, sum(terms, jnp.zeros((), dtype))

    objective = jax.custom_jvp(lambda *operands: evaluate([], *operands)[0])
    objective.defjvp(with_tangent, symbolic_zeros=True)
    return objective(_words_of(seed), *arrays)
