"""Continuous distributions of one number."""

from __future__ import annotations

from typing import Self

from . import _core
from ._family import Family, WithEntropy, WithQuantile, reals
from ._handles import real
from ._values import Scalar


class Beta(Family, WithQuantile, WithEntropy):
    """Its mean is concentration1 / (concentration1 + concentration0)."""

    def __init__(self, concentration1: Scalar, concentration0: Scalar) -> None:
        self._core = _core.Beta.make(
            *reals(concentration1=concentration1, concentration0=concentration0)
        )


class Cauchy(Family, WithQuantile, WithEntropy):
    """It has no mean, so only a bounded or slowly growing cost has an expectation."""

    def __init__(self, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.Cauchy.make(*reals(loc=loc, scale=scale))


class Exponential(Family, WithQuantile, WithEntropy):
    """Its mean is 1 / rate."""

    def __init__(self, rate: Scalar) -> None:
        self._core = _core.Exponential.make(real(rate, "rate"))


class Gamma(Family, WithQuantile, WithEntropy):
    """Its mean is concentration / rate."""

    def __init__(self, concentration: Scalar, rate: Scalar) -> None:
        self._core = _core.Gamma.make(*reals(concentration=concentration, rate=rate))


class Gumbel(Family, WithQuantile, WithEntropy):
    """Its CDF is exp(-exp(-(x - loc) / scale))."""

    def __init__(self, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.Gumbel.make(*reals(loc=loc, scale=scale))


class HalfCauchy(Family, WithQuantile, WithEntropy):
    """The size of a Cauchy(0, scale) draw."""

    def __init__(self, scale: Scalar) -> None:
        self._core = _core.HalfCauchy.make(real(scale, "scale"))


class HalfNormal(Family, WithQuantile, WithEntropy):
    """The size of a Normal(0, scale) draw."""

    def __init__(self, scale: Scalar) -> None:
        self._core = _core.HalfNormal.make(real(scale, "scale"))


class InverseGamma(Family, WithQuantile, WithEntropy):
    """The reciprocal of a Gamma(concentration, scale) draw."""

    def __init__(self, concentration: Scalar, scale: Scalar) -> None:
        self._core = _core.InverseGamma.make(*reals(concentration=concentration, scale=scale))


class Laplace(Family, WithQuantile, WithEntropy):
    """Its density is exp(-|x - loc| / scale) / (2 scale)."""

    def __init__(self, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.Laplace.make(*reals(loc=loc, scale=scale))


class Logistic(Family, WithQuantile, WithEntropy):
    """Its CDF is sigmoid((x - loc) / scale)."""

    def __init__(self, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.Logistic.make(*reals(loc=loc, scale=scale))


class LogNormal(Family, WithQuantile, WithEntropy):
    """The exponential of Normal(loc, scale)."""

    def __init__(self, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.LogNormal.make(*reals(loc=loc, scale=scale))


class Normal(Family, WithQuantile, WithEntropy):
    """The scale is the standard deviation. For a Vector, use DiagonalNormal."""

    def __init__(self, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.Normal.make(*reals(loc=loc, scale=scale))


class StudentT(Family, WithQuantile, WithEntropy):
    """loc + scale times Student's t with `df` degrees of freedom."""

    def __init__(self, df: Scalar, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.StudentT.make(*reals(df=df, loc=loc, scale=scale))


class TanhNormal(Family, WithQuantile):
    """tanh of Normal(loc, scale). Use `sample_with_log_prob`: tanh soon rounds to 1."""

    def __init__(self, loc: Scalar, scale: Scalar) -> None:
        self._core = _core.TanhNormal.make(*reals(loc=loc, scale=scale))


class TruncatedNormal(Family, WithQuantile, WithEntropy):
    """Normal(loc, scale) given low <= x <= high. A bound may be infinite."""

    def __init__(self, loc: Scalar, scale: Scalar, low: Scalar, high: Scalar) -> None:
        self._core = _core.TruncatedNormal.make(*reals(loc=loc, scale=scale, low=low, high=high))


class Uniform(Family, WithQuantile, WithEntropy):
    """On the interval from `low` to `high`."""

    def __init__(self, low: Scalar, high: Scalar) -> None:
        self._core = _core.Uniform.make(*reals(low=low, high=high))


class VonMises(Family):
    """An angle from -pi to pi, about `loc`."""

    def __init__(self, loc: Scalar, concentration: Scalar) -> None:
        self._core = _core.VonMises.make(*reals(loc=loc, concentration=concentration))


class Weibull(Family, WithQuantile, WithEntropy):
    """Its upper tail is exp(-(x / scale) ** concentration)."""

    def __init__(self, scale: Scalar, concentration: Scalar) -> None:
        self._core = _core.Weibull.make(*reals(scale=scale, concentration=concentration))


class RelaxedBernoulli(Family, WithQuantile):
    """A number between 0 and 1 that nears a Bernoulli draw as the temperature falls."""

    @classmethod
    def from_logit(cls, temperature: Scalar, logit: Scalar) -> Self:
        """From the log of the odds of a 1."""
        return cls._of(
            _core.RelaxedBernoulli.from_logit(*reals(temperature=temperature, logit=logit))
        )
