"""The members that the built-in distributions share."""

from __future__ import annotations

from typing import Any, Self

from . import _core, _handles
from ._errors import Shared, described, fail
from ._handles import Handle, as_real, lower, real
from ._indexing import counter
from ._sampling import Support, support_from
from ._values import Operand, Real, Scalar, wrap


def reals(**arguments: Scalar) -> list[Handle]:
    return [real(x, name) for name, x in arguments.items()]


class Compiled(Shared):
    """A distribution whose work is done in C++."""

    _core: Any

    def _draws(self) -> str:
        return self._core.draws.__name__

    def _at(self, member: Any, x: Operand) -> Any:
        """A member that takes one number is applied to each element of a Vector."""
        h = as_real(lower(x, "x"))
        if isinstance(h, _core.Vector):
            return wrap(
                _core.tabulate(h.size(), lambda i: member(_core.at(h, counter(i, h.size()))))
            )
        return wrap(member(real(wrap(h), "x")))

    def support(self) -> Support:
        """Where its draws lie."""
        return support_from(self._core.support())

    def log_prob(self, x: Operand) -> Any:
        """The log of its density, or mass, at x. A distribution of numbers takes a Vector too."""
        kind = self._draws()
        if kind in ("Real", "Int"):
            return self._at(self._core.log_prob, x)
        return wrap(self._core.log_prob(getattr(_handles, kind.lower())(x, "x")))


class Family(Compiled):
    """A built-in distribution that makes one draw."""

    def __init__(self, *_: object, **__: object) -> None:
        makers = " or ".join(name for name in vars(type(self)) if name.startswith("from_"))
        fail(f"{type(self).__name__} can be given in more than one way. Call its {makers}.")

    @classmethod
    def _of(cls, core: Any) -> Self:
        made = object.__new__(cls)
        made._core = core
        return made

    def draw_latent(self) -> Any:
        """Raw noise, turned into what stands for a draw. In a model, use `sample`."""
        return wrap(self._core.draw_latent())

    def from_latent(self, latent: Operand) -> Any:
        """The value that a latent stands for."""
        return wrap(self._core.from_latent(self._latent(latent)))

    def latent_log_prob(self, latent: Operand) -> Real:
        """`log_prob(from_latent(latent))`, without its rounding."""
        return wrap(self._core.latent_log_prob(self._latent(latent)))

    def _latent(self, x: Operand) -> Handle:
        kind = self._core.latent.__name__
        return getattr(_handles, "integer" if kind == "Int" else kind.lower())(x, "the latent")


class WithTails(Compiled):
    """A distribution of one number, with a CDF."""

    def cdf(self, x: Operand) -> Any:
        """The probability of a draw of at most x."""
        return self._at(self._core.cdf, x)

    def log_cdf(self, x: Operand) -> Any:
        """Its log, which is accurate far into the lower tail."""
        return self._at(self._core.log_cdf, x)

    def log_survival(self, x: Operand) -> Any:
        """The log of the probability of a draw above x."""
        return self._at(self._core.log_survival, x)


class WithQuantile(WithTails):
    """One that has its inverse too."""

    def quantile(self, p: Operand) -> Any:
        """The least x whose CDF is at least p."""
        return self._at(self._core.quantile, p)


class WithEntropy(Compiled):
    """A distribution whose entropy has a closed form."""

    def entropy(self) -> Real:
        """The mean of -log_prob."""
        return wrap(self._core.entropy())


class WithEventSize(Compiled):
    """A distribution of a Vector, or of a square Matrix."""

    def event_size(self) -> int:
        """The elements of a draw, or its rows."""
        return self._core.event_size()


def kl_divergence(p: Family, q: Family) -> Real:
    """E_p[log p - log q], for two distributions of one family that has a closed form."""
    if type(p) is not type(q) or not hasattr(getattr(p, "_core", None), "kl_divergence"):
        fail(
            f"kl_divergence has no closed form for one {described(p)} and one {described(q)}. "
            "Draw z from p, and use p.log_prob(z) - q.log_prob(z)."
        )
    return wrap(p._core.kl_divergence(q._core))
