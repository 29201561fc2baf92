"""What is taken across samples. A model may return any function of these, and of its inputs."""

from __future__ import annotations

from . import _core
from ._errors import number
from ._handles import real
from ._math import elementwise
from ._values import Real, Scalar, wrap

__all__ = ["mean", "quantile", "tail_mean", "variance"]

mean = elementwise("mean", "The expectation of each element.")
variance = elementwise("variance", "The variance of each element.")


def quantile(x: Scalar, level: float) -> Real:
    """The least value that x is at most with probability `level`."""
    return wrap(_core.quantile(real(x, "x"), number(level, "level")))


def tail_mean(x: Scalar, level: float) -> Real:
    """The mean of the quantiles above `level`: the expected shortfall of a loss x."""
    return wrap(_core.tail_mean(real(x, "x"), number(level, "level")))
