"""Derivatives of a value that a solver or a rejection sampler found."""

from ._primitives import implicit_value as value

__all__ = ["value"]
