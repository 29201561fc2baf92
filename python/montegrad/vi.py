"""Variational inference: a posterior from the model alone, and bounds of several draws."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack, overload

from . import _core
from ._bayesian import Flat, Model
from ._errors import whole
from ._fit import Fit, FitOptions, Guide, fit_by
from ._handles import real
from ._loops import call_body
from ._sampling import Distribution, Law, sample_with_log_prob
from ._values import Real, Scalar, wrap

__all__ = ["Fit", "FitOptions", "Flat", "Guide", "Model", "average", "fit", "importance_weighted"]


def fit(model: Callable[[Model], None], **options: Unpack[FitOptions]) -> Fit:
    """Finds the normal guide that is closest to the model's posterior. See `FitOptions`."""
    return fit_by(_core, model, options)


def average(count: int, body: Callable[[], Scalar]) -> Real:
    """The mean of `count` fresh values of `body`. Each one's baseline is the mean of the others."""
    return wrap(_core.average(whole(count, "count"), lambda: real(call_body(body), "the result")))


@overload
def importance_weighted(count: int, log_weight: Callable[[], Scalar], /) -> Real: ...
@overload
def importance_weighted(
    count: int, guide: Distribution, log_joint: Callable[[Any], Scalar], /
) -> Real: ...
def importance_weighted(count: int, given: Any, log_joint: Any = None, /) -> Real:
    """The log of the mean of `count` fresh weights.

    Give `log_weight()`, or a guide and `log_joint(z)`. A continuous draw from a guide then gets the
    doubly reparameterised gradient. Discrete draws get VIMCO.
    """
    count = whole(count, "count")
    if log_joint is None:
        return wrap(
            _core.importance_weighted(count, lambda: real(call_body(given), "the log weight"))
        )
    law = Law(given, "the guide")
    if law.kind() != "Int" and not law.is_staged():
        return wrap(
            _core.importance_weighted(
                count, law, lambda z: real(log_joint(wrap(z)), "the log joint")
            )
        )

    def log_weight() -> Real:
        z, log_guide = sample_with_log_prob(given)
        return log_joint(z) - log_guide

    return importance_weighted(count, log_weight)
