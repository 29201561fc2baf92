"""Distributions that are made of others."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from . import _core
from ._errors import fail, function, instance
from ._family import WithQuantile, WithTails, reals
from ._handles import Handle, real, vector
from ._indexing import counter
from ._sampling import Distribution, Law
from ._values import Array, Int, Real, Scalar, wrap


class Mixture(WithTails):
    """A draw from `component(k)`, where k is a traced Int with these logits.

    `component` is called when the mixture is used, and so sees its variables as they are then.
    """

    def __init__(self, logits: Array, component: Callable[[Int], Distribution]) -> None:
        if not callable(component):
            fail("component must be a function, such as lambda k: mg.Normal(loc[k], scale[k]).")
        weights = vector(logits, "logits")
        self._law = lambda k: Law(component(wrap(counter(k, weights.size()))), "a component")
        self._core = _core.Mixture.make(weights, self._law)

    def _draws(self) -> str:
        return self._law(_core.Int(0)).kind()

    def _sample_in_stages(self, options: Any) -> tuple[Handle, Handle]:
        return self._core.sample(options)

    def event_size(self) -> int:
        """That of its components, if they draw vectors."""
        return self._law(_core.Int(0)).event_size()


class Monotone:
    """A smooth function that rises, or falls, over all of a distribution's support.

    `log_slope(x)` is the log of the size of its slope. `low` and `high` are the ends of its range.
    """

    def __init__(
        self,
        forward: Callable[[Real], Scalar],
        inverse: Callable[[Real], Scalar],
        log_slope: Callable[[Real], Scalar],
        *,
        rises: bool = True,
        low: Scalar = -math.inf,
        high: Scalar = math.inf,
    ) -> None:
        def on_handles(name: str, given: Callable[[Real], Scalar]) -> Callable[[Handle], Handle]:
            function(given, name)
            return lambda x: real(given(wrap(x)), f"the result of {name}")

        names = "forward", "inverse", "log_slope"
        self._borrowed = list(map(on_handles, names, (forward, inverse, log_slope)))
        self._core = _core.Monotone(*self._borrowed, bool(rises), *reals(low=low, high=high))

    @staticmethod
    def _of(core: Any) -> Monotone:
        made = object.__new__(Monotone)
        made._core = core
        return made

    @staticmethod
    def exp() -> Monotone:
        """Onto the positive numbers."""
        return Monotone._of(_core.Monotone.exp())

    @staticmethod
    def sigmoid() -> Monotone:
        """Onto the numbers between 0 and 1."""
        return Monotone._of(_core.Monotone.sigmoid())

    @staticmethod
    def softplus() -> Monotone:
        """Onto the positive numbers, and nearly x for a large x."""
        return Monotone._of(_core.Monotone.softplus())

    @staticmethod
    def affine(shift: Scalar, scale: Scalar) -> Monotone:
        """shift + scale * x, for a positive scale."""
        return Monotone._of(_core.Monotone.affine(*reals(shift=shift, scale=scale)))


class Transformed(WithQuantile):
    """The distribution of `monotone` of x, for x from a continuous distribution of one number."""

    def __init__(self, base: Distribution, monotone: Monotone) -> None:
        law = Law(base, "the base")
        if law.kind() != "Real":
            fail(f"the base draws a {law.kind()}; it must be continuous, and of one number.")
        self._borrowed = instance(monotone, Monotone, "the function")
        self._core = _core.Transformed.make(law, monotone._core)

    def _draws(self) -> str:
        return "Real"

    def _sample_in_stages(self, options: Any) -> tuple[Handle, Handle]:
        return self._core.sample(options)
