"""Continuous distributions of vectors and matrices."""

from __future__ import annotations

from typing import Self

from . import _core
from ._errors import whole
from ._family import Family, WithEntropy, WithEventSize
from ._handles import lower, matrix, real, shape_of, vector
from ._values import Array, Operand, Scalar, wrap


class DiagonalNormal(Family, WithEntropy, WithEventSize):
    """Independent normals, drawn and scored together. One of the two may be a single number."""

    def __init__(self, loc: Operand, scale: Operand) -> None:
        given = {"loc": lower(loc, "loc"), "scale": lower(scale, "scale")}
        shape = max(map(shape_of, given.values()))
        self._core = _core.DiagonalNormal.make(
            *(
                _core.filled(shape[0], real(wrap(h), name))
                if shape and not shape_of(h)
                else vector(wrap(h), name)
                for name, h in given.items()
            )
        )


class Dirichlet(Family, WithEntropy, WithEventSize):
    """Positive elements that sum to 1, with means in proportion to the concentrations."""

    def __init__(self, concentration: Array) -> None:
        self._core = _core.Dirichlet.make(vector(concentration, "concentration"))


class LKJCholesky(Family, WithEventSize):
    """The Cholesky factor of a correlation matrix with `size` rows."""

    def __init__(self, size: int, concentration: Scalar) -> None:
        self._core = _core.LKJCholesky.make(
            whole(size, "size"), real(concentration, "concentration")
        )


class MultivariateNormal(Family, WithEntropy, WithEventSize):
    """Its covariance is L @ L.T. Only the lower triangle of `cholesky`, L, is read."""

    def __init__(self, loc: Array, cholesky: Array) -> None:
        self._core = _core.MultivariateNormal.make(vector(loc, "loc"), matrix(cholesky, "cholesky"))


class RelaxedCategorical(Family, WithEventSize):
    """The Gumbel-softmax, which nears a one-hot draw as the temperature falls."""

    @classmethod
    def from_logits(cls, temperature: Scalar, logits: Array) -> Self:
        """From the logs of the odds."""
        return cls._of(
            _core.RelaxedCategorical.from_logits(
                real(temperature, "temperature"), vector(logits, "logits")
            )
        )
