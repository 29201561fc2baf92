"""Drawing from a distribution, whether it is built in or your own."""

from __future__ import annotations

import math
import numbers
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, Unpack

from . import _core
from ._errors import described, fail, function, instance, text, whole
from ._handles import Handle, lower, real
from ._indexing import counter
from ._options import DrawOptions, Estimator, lowered
from ._values import Real, Scalar, wrap


class Joint(IntEnum):
    """What holds between the elements of a Vector or a Matrix."""

    nothing = 0
    simplex = 1
    ordered = 2
    correlation_factor = 3


class Support(NamedTuple):
    """Where a distribution's draws lie. A bound that moves rules out the score estimator."""

    low: Scalar = -math.inf
    high: Scalar = math.inf
    discrete: bool = False
    outcomes: int = 0
    joint: Joint = Joint.nothing

    @staticmethod
    def finite(outcomes: int) -> Support:
        """The Ints from 0 to outcomes - 1, which allows enumeration."""
        return Support(0, outcomes - 1, True, outcomes)


def support_from(core: Any) -> Support:
    low, high, discrete, outcomes, joint = core.fields()
    return Support(wrap(low), wrap(high), discrete, outcomes, Joint(joint))


class Distribution(Protocol):
    """What `sample` needs: `support()`, `log_prob(x)`, and `draw()`, which makes a value of noise.

    If rounding spoils the values, give `draw_latent()`, `from_latent(l)` and `latent_log_prob(l)`
    in place of `draw`. One that draws a Vector also has `event_size()`. Reports show its `name`,
    or else that of its class. It need not inherit from this.
    """

    def support(self) -> Support:
        """Where its draws lie."""

    def log_prob(self, x: Any) -> Any:
        """The log of its density, or of its mass, at x."""


class Sampled(NamedTuple):
    """A draw with its log density."""

    value: Any
    log_prob: Real


class Law:
    """A distribution as the compiled half asks for it, in handles."""

    def __init__(self, distribution: Any, name: str = "the distribution") -> None:
        if isinstance(distribution, type) or not hasattr(distribution, "log_prob"):
            fail(f"{name} is {described(distribution)}; it must be one such as mg.Normal(0, 1).")
        self._d = distribution
        # Of the two ways to draw, the one that the most derived class gives.
        own = (vars(cls).keys() & {"draw", "draw_latent"} for cls in type(distribution).__mro__)
        self._has_latent = "draw_latent" in next(filter(None, own), dir(distribution))

    def _member(self, name: str) -> Any:
        if not hasattr(self._d, name):
            fail(f"{self.name()} has no {name}, which this needs.")
        return getattr(self._d, name)

    def _ask(self, name: str, x: Handle) -> Handle:
        return real(self._member(name)(wrap(x)), f"the result of {name}")

    def name(self) -> str:
        return text(getattr(self._d, "name", type(self._d).__name__), "a distribution's name")

    def plain_support(self) -> Support:
        support = instance(function(self._member("support"), "support")(), Support, "its result")
        if support.outcomes and isinstance(support.low, numbers.Real) and support.low != 0:
            fail("a support with outcomes starts at 0. Use Support.finite, and shift the draw.")
        return support

    def support(self) -> Any:
        low, high, discrete, outcomes, joint = self.plain_support()
        ends = real(low, "the support's low end"), real(high, "the support's high end")
        return _core.Support(*ends, bool(discrete), whole(outcomes, "outcomes", 0), Joint(joint))

    def kind(self) -> str:
        """The name of the type that it draws."""
        if hasattr(self._d, "_draws"):
            return self._d._draws()
        support = self.plain_support()
        if hasattr(self._d, "event_size"):
            return "Matrix" if support.joint == Joint.correlation_factor else "Vector"
        return "Int" if support.outcomes else "Real"

    def is_staged(self) -> bool:
        return hasattr(self._d, "_sample_in_stages")

    def event_size(self) -> int:
        return whole(self._member("event_size")(), "the event size")

    def log_prob(self, x: Handle) -> Handle:
        return self._ask("log_prob", x)

    def log_cdf(self, x: Handle) -> Handle:
        return self._ask("log_cdf", x)

    def log_survival(self, x: Handle) -> Handle:
        return self._ask("log_survival", x)

    def quantile(self, p: Handle) -> Handle:
        return self._ask("quantile", p)

    def draw_latent(self) -> Handle:
        return lower(self._member("draw_latent" if self._has_latent else "draw")(), "the draw")

    def from_latent(self, latent: Handle) -> Handle:
        return lower(self._member("from_latent")(wrap(latent))) if self._has_latent else latent

    def latent_log_prob(self, latent: Handle) -> Handle:
        return self._ask("latent_log_prob" if self._has_latent else "log_prob", latent)

    def sample(self, options: Any) -> tuple[Handle, Handle]:
        return (
            self._d._sample_in_stages(options) if self.is_staged() else _core.sample(self, options)
        )

    def as_value(self, drawn: Handle) -> Any:
        outcomes = self.plain_support().outcomes if isinstance(drawn, _core.Int) else 0
        return wrap(counter(drawn, outcomes) if outcomes else drawn)


def draw_options(options: DrawOptions) -> Any:
    return _core.DrawOptions(lowered(options, {"baseline": lambda x: real(x, "baseline")}))


def sample_with_log_prob(
    distribution: Distribution,
    how: Estimator | str | None = None,
    /,
    **options: Unpack[DrawOptions],
) -> Sampled:
    """`sample`, with a log density that is computed before any rounding, and so is finite."""
    law = Law(distribution)
    value, density = law.sample(
        draw_options(options if how is None else options | {"estimator": how})
    )
    return Sampled(law.as_value(value), wrap(density))


def sample(
    distribution: Distribution,
    how: Estimator | str | None = None,
    /,
    **options: Unpack[DrawOptions],
) -> Any:
    """A fresh draw. `how` is short for the option `estimator`, and `DrawOptions` lists the rest."""
    return sample_with_log_prob(distribution, how, **options).value
