"""Traced matrices. Operators, `@` and the elementwise functions work on them too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _core
from ._errors import function, whole
from ._handles import Handle, lower, matrix, real, vector
from ._indexing import counter
from ._loops import call_body, indexed
from ._values import Array, Int, Matrix, Real, Scalar, Vector, wrap

__all__ = [
    "cholesky",
    "diagonal",
    "diagonal_matrix",
    "identity",
    "log_determinant",
    "map",
    "matmul",
    "outer",
    "solve_lower",
    "solve_lower_transposed",
    "stack",
    "tabulate",
    "transpose",
]


def tabulate(rows: int, cols: int, element: Callable[[Int, Int], Scalar]) -> Matrix:
    """Element (i, j) is element(i, j)."""
    rows, cols = whole(rows, "rows"), whole(cols, "cols")

    def at(i: Handle, j: Handle) -> Handle:
        return real(
            call_body(element, wrap(counter(i, rows)), wrap(counter(j, cols))), "an element"
        )

    return wrap(_core.linalg.tabulate(rows, cols, at))


def stack(rows: int, row: Callable[[Int], Array]) -> Matrix:
    """Row i is row(i)."""
    rows = whole(rows, "rows")
    return wrap(_core.linalg.stack(rows, indexed(row, rows, vector)))


def identity(size: int) -> Matrix:
    """Ones on the diagonal."""
    return wrap(_core.linalg.identity(whole(size, "size")))


def diagonal_matrix(diagonal: Array) -> Matrix:
    """These values on the diagonal."""
    return wrap(_core.linalg.diagonal_matrix(vector(diagonal, "the diagonal")))


def outer(a: Array, b: Array) -> Matrix:
    """Element (i, j) is a[i] * b[j]."""
    return wrap(_core.linalg.outer(vector(a, "a"), vector(b, "b")))


def diagonal(m: Array) -> Vector:
    """Of a square matrix."""
    return wrap(_core.linalg.diagonal(matrix(m, "m")))


def transpose(m: Array) -> Matrix:
    """`m.T`."""
    return Matrix(m).T


def matmul(a: Array, b: Array) -> Matrix:
    """`a @ b`, for two matrices."""
    return Matrix(a) @ Matrix(b)


def map(m: Array, of_elements: Callable[[Vector], Array]) -> Matrix:
    """The same shape, with a function of all the elements as one Vector."""
    given = Matrix(m)
    return Vector(function(of_elements, "of_elements")(given.elements())).reshape(*given.shape)


def cholesky(m: Array) -> Matrix:
    """The lower triangular L with m = L @ L.T. A run fails unless m is positive definite."""
    return wrap(_core.linalg.cholesky(matrix(m, "m")))


def log_determinant(m: Array) -> Real:
    """Of a positive definite matrix."""
    return wrap(_core.linalg.log_determinant(matrix(m, "m")))


def _right_side(b: Array) -> Handle:
    h = lower(b, "b")
    return h if isinstance(h, _core.Matrix) else vector(wrap(h), "b")


def solve_lower(lower: Array, b: Array) -> Any:
    """The x with L @ x = b. It reads the lower triangle of L alone."""
    return wrap(_core.linalg.solve_lower(matrix(lower, "lower"), _right_side(b)))


def solve_lower_transposed(lower: Array, b: Array) -> Any:
    """The x with L.T @ x = b."""
    return wrap(_core.linalg.solve_lower_transposed(matrix(lower, "lower"), _right_side(b)))
