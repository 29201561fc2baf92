"""Distributions of counts and choices."""

from __future__ import annotations

from typing import Self

from . import _core
from ._errors import whole
from ._family import Family, WithEntropy, WithQuantile, reals
from ._handles import real, vector
from ._values import Array, Scalar


class Bernoulli(Family, WithQuantile, WithEntropy):
    """Draws the Int 1 or 0."""

    @classmethod
    def from_prob(cls, prob: Scalar) -> Self:
        """From the probability of a success."""
        return cls._of(_core.Bernoulli.from_prob(real(prob, "prob")))

    @classmethod
    def from_logit(cls, logit: Scalar) -> Self:
        """From the log of its odds."""
        return cls._of(_core.Bernoulli.from_logit(real(logit, "logit")))


class Binomial(Family, WithQuantile):
    """The successes in `trials`, as a Real. `trials` has no gradient."""

    @classmethod
    def from_prob(cls, trials: Scalar, prob: Scalar) -> Self:
        """From the probability of a success."""
        return cls._of(_core.Binomial.from_prob(*reals(trials=trials, prob=prob)))

    @classmethod
    def from_logit(cls, trials: Scalar, logit: Scalar) -> Self:
        """From the log of its odds."""
        return cls._of(_core.Binomial.from_logit(*reals(trials=trials, logit=logit)))


class Categorical(Family, WithQuantile, WithEntropy):
    """Draws an Int from 0 to the number of outcomes less 1."""

    @classmethod
    def from_probs(cls, probs: Array) -> Self:
        """They are divided by their sum."""
        return cls._of(_core.Categorical.from_probs(vector(probs, "probs")))

    @classmethod
    def from_logits(cls, logits: Array) -> Self:
        """A logit of -inf rules its outcome out."""
        return cls._of(_core.Categorical.from_logits(vector(logits, "logits")))


class Geometric(Family, WithQuantile, WithEntropy):
    """The failures before the first success, as a Real."""

    @classmethod
    def from_prob(cls, prob: Scalar) -> Self:
        """From the probability of a success."""
        return cls._of(_core.Geometric.from_prob(real(prob, "prob")))

    @classmethod
    def from_logit(cls, logit: Scalar) -> Self:
        """From the log of its odds."""
        return cls._of(_core.Geometric.from_logit(real(logit, "logit")))


class Multinomial(Family):
    """How often each outcome comes in `trials`, as a Vector."""

    @classmethod
    def from_probs(cls, trials: Scalar, probs: Array) -> Self:
        """They are divided by their sum."""
        return cls._of(_core.Multinomial.from_probs(real(trials, "trials"), vector(probs, "probs")))

    @classmethod
    def from_logits(cls, trials: Scalar, logits: Array) -> Self:
        """A logit of -inf rules its outcome out."""
        return cls._of(
            _core.Multinomial.from_logits(real(trials, "trials"), vector(logits, "logits"))
        )


class NegativeBinomial(Family, WithQuantile):
    """The successes before `failures` failures, as a Real. That need not be whole."""

    @classmethod
    def from_prob(cls, failures: Scalar, prob: Scalar) -> Self:
        """From the probability of a success."""
        return cls._of(_core.NegativeBinomial.from_prob(*reals(failures=failures, prob=prob)))

    @classmethod
    def from_logit(cls, failures: Scalar, logit: Scalar) -> Self:
        """From the log of its odds."""
        return cls._of(_core.NegativeBinomial.from_logit(*reals(failures=failures, logit=logit)))


class OrderedLogistic(Family, WithQuantile, WithEntropy):
    """The number of cutpoints below `predictor` plus logistic noise, as an Int."""

    def __init__(self, predictor: Scalar, cutpoints: Array) -> None:
        self._core = _core.OrderedLogistic.make(
            real(predictor, "predictor"), vector(cutpoints, "cutpoints")
        )


class Poisson(Family, WithQuantile):
    """Draws a count, as a Real."""

    def __init__(self, rate: Scalar) -> None:
        self._core = _core.Poisson.make(real(rate, "rate"))

    @classmethod
    def from_log_rate(cls, log_rate: Scalar) -> Self:
        """From the log of its mean."""
        return cls._of(_core.Poisson.from_log_rate(real(log_rate, "log_rate")))


class UniformInt(Family, WithQuantile, WithEntropy):
    """Draws an Int from 0 to `count - 1`, such as the number of a data row."""

    def __init__(self, count: int) -> None:
        self._core = _core.UniformInt.make(whole(count, "count"))
