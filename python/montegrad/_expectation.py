"""A program as a function of its inputs, which is what PyTorch and JAX need."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, cast

import numpy as np

from ._arrays import Floats
from ._errors import described, fail, instance
from ._inputs import Input, Param
from ._program import Runnable

_turn = threading.RLock()  # the inputs hold the given values only for the call


class EstimateWarning(RuntimeWarning):
    """One of an estimate's warnings, where the caller gets no `Estimate` to read it from."""


def inputs_of(program: Runnable, values: Mapping[Any, Any]) -> list[Input[Any]]:
    if not isinstance(program, Runnable):
        fail(f"the program is {described(program)}; it must be what compile returned.")
    inputs = [
        instance(key, Input, "a key of the inputs") for key in instance(values, dict, "inputs")
    ]
    return inputs


def require_params(wanted: Iterable[Input[Any]]) -> None:
    for data in (key for key in wanted if not isinstance(key, Param)):
        fail(f"a gradient is wanted in {data.name()}, which is Data and has none. Make it a Param.")


def refuse_second_derivative(*_: object) -> NoReturn:
    fail(
        "expectation has a first derivative alone, and a second is being asked for. Compile with "
        "the option hessian, and read Estimate.hessian."
    )


def value_and_gradients(
    program: Runnable,
    given: Iterable[tuple[Input[Any], Any]],
    wanted: Iterable[Input[Any]],
    run: Mapping[str, Any],
) -> tuple[float, list[Floats]]:
    """Each input is left as it was."""
    pairs = list(given)
    with _turn:
        before = [(key, key.get()) for key, _ in pairs]
        try:
            for key, value in pairs:
                key.set(value)
            estimate = program.estimate(**run)
        finally:
            for key, value in before:
                key.set(value)
    for warning in estimate.warnings():
        warnings.warn(warning, EstimateWarning, stacklevel=2)
    return estimate.value().mean, [np.array(estimate.grad(cast(Any, key)).mean) for key in wanted]
