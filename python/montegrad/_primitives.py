"""What distributions are written with: raw noise, derivatives of your own, and checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, overload

from . import _core, _handles
from ._errors import function, instance, text, whole
from ._handles import as_real, lower, real, real_or_vector, vector
from ._options import Precision
from ._values import Bool, Operand, Real, Scalar, Vector, wrap

Partials = Iterable[tuple["Scalar", "Scalar"]]


def _sized(size: int | None) -> list[int]:
    return [] if size is None else [whole(size, "size")]


@overload
def standard_uniform() -> Real: ...
@overload
def standard_uniform(size: int) -> Vector: ...
def standard_uniform(size: int | None = None) -> Any:
    """Fresh noise, strictly inside (0, 1). It is never scored: in a model, prefer `sample`."""
    return wrap(_core.standard_uniform(*_sized(size)))


@overload
def standard_normal() -> Real: ...
@overload
def standard_normal(size: int) -> Vector: ...
def standard_normal(size: int | None = None) -> Any:
    """Fresh N(0, 1) noise."""
    return wrap(_core.standard_normal(*_sized(size)))


def bridged_normals(steps: int) -> Vector:
    """N(0, 1) values for the steps of a path, made coarse to fine, which suits Sobol sampling."""
    return wrap(_core.bridged_normals(whole(steps, "steps")))


def traced_precision() -> Precision:
    """The precision of the program being compiled."""
    return Precision.float64 if _core.traces_float64() else Precision.float32


def lowered_partials(partials: Partials) -> list[Any]:
    return [
        _core.Partial(real(x, "an input"), real(slope, "a derivative")) for x, slope in partials
    ]


def custom_derivative(value: Scalar, partials: Partials) -> Real:
    """`value`, with these pairs of an input and a partial derivative in place of its own."""
    return wrap(_core.custom_derivative(real(value, "value"), lowered_partials(partials)))


def implicit_value(found: Scalar, partials_at: Callable[[Real], Partials]) -> Real:
    """`custom_derivative` with second derivatives: `partials_at(x)` gives those at the value x."""
    function(partials_at, "partials_at")
    return wrap(
        _core.implicit_value(real(found, "found"), lambda x: lowered_partials(partials_at(wrap(x))))
    )


def with_exact_logs(
    x: Operand,
    of_x: Operand | None = None,
    of_one_minus_x: Scalar | None = None,
    of_one_plus_x: Scalar | None = None,
) -> Any:
    """`x`, for which `log` and `log1p` use these logs. A Vector takes `of_x` alone."""
    value = as_real(lower(x, "x"))
    if not isinstance(value, _core.Real):
        return wrap(_core.with_exact_logs(vector(x, "x"), vector(of_x, "of_x")))
    logs = (of_x, of_one_minus_x, of_one_plus_x)
    return wrap(
        _core.with_exact_logs(value, *(None if log is None else real(log, "a log") for log in logs))
    )


class Rule(NamedTuple):
    """Reads as "`subject` is -0.2 in sample 7; it must be `must_be`. `remedy`"."""

    subject: str
    must_be: str
    remedy: str = ""
    only_if_differentiated: bool = False


def require(value: Operand, condition: Bool, shown: Scalar, rule: Rule) -> Any:
    """Returns `value`. A run fails if it uses that in a sample where the condition is false."""
    *words, if_moved = instance(rule, Rule, "the rule")
    kept = lower(value, "value")
    checked = _core.require(
        kept if isinstance(kept, _core.Int) else real_or_vector(value, "value"),
        _handles.condition(condition, "the condition"),
        real(shown, "shown"),
        _core.Rule(*(text(word, "a part of the rule") for word in words), bool(if_moved)),
    )
    is_matrix = isinstance(kept, _core.Matrix)
    return wrap(_core.in_rows(kept.rows(), kept.cols(), checked) if is_matrix else checked)


def warn_unless(condition: Bool | bool, warning: str) -> None:
    """Adds to the estimate's warnings if the condition is false in any sample."""
    _core.warn_unless(_handles.condition(condition, "the condition"), text(warning, "the warning"))


def restrict_to_support(inside: Bool, log_prob: Scalar) -> Real:
    """`log_prob` where `inside` holds, otherwise -inf. Unlike `select`, it is no jump."""
    holds = _handles.condition(inside, "inside")
    return wrap(_core.restrict_to_support(holds, real(log_prob, "log_prob")))
