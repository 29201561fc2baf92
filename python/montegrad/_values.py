"""Traced values. Inside a model they record operations instead of computing numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeAlias, TypeVar, overload

from . import _core, _handles, _operators
from ._errors import fail, whole
from ._handles import Handle, Traceable, lower, shape_of
from ._indexing import element, position

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from ._inputs import Input

Scalar: TypeAlias = "float | np.number[Any] | Real | Int | Bool | Input[Any]"
"""Whatever may stand for one number."""
Array: TypeAlias = "ArrayLike | Vector | Matrix | Input[Any] | list[Any] | tuple[Any, ...]"
"""Whatever may stand for a Vector or a Matrix."""
Operand: TypeAlias = "Scalar | Array"

T_co = TypeVar("T_co", covariant=True)

_INSTEAD_OF_NUMPY = {
    "where": "mg.select",
    "maximum": "mg.max",
    "minimum": "mg.min",
    "max": "x.max(axis)",
    "min": "x.min(axis)",
    "clip": "mg.min and mg.max",
    "absolute": "abs",
    "negative": "the operator -",
    "mean": "x.mean(axis)",
    "concatenate": "mg.concat",
    "interp": "mg.interpolate",
    "searchsorted": "mg.search_sorted, which is side='right',",
    "quantile": "mg.across.quantile, which is over the samples,",
    "var": "mg.across.variance, which is over the samples,",
    "logaddexp": "mg.logsumexp",
    "stack": "mg.Vector([...])",
}
_TORCH_OPERATORS = {"add", "sub", "mul", "div", "pow", "matmul", "lt", "le", "gt", "ge"}


class _Operator(Protocol[T_co]):
    @overload
    def __call__(self, other: Matrix, /) -> Matrix: ...
    @overload
    def __call__(self, other: Vector, /) -> Vector: ...
    @overload
    def __call__(self, other: float | Real | Int | Bool, /) -> T_co: ...
    @overload
    def __call__(self, other: Operand, /) -> Any: ...


class _Gives(Protocol[T_co]):
    def __call__(self, other: Operand, /) -> T_co: ...


def _operator(name: str, is_reflected: bool = False) -> Any:
    apply = _operators.BY_UFUNC[name]

    def method(self: Traced, other: Operand) -> Any:
        a, b = self._traced(), lower(other)
        return wrap(apply(b, a) if is_reflected else apply(a, b))

    return method


def _refuse_foreign(library: str, name: str) -> NoReturn:
    instead = _INSTEAD_OF_NUMPY.get(name)
    if instead is None and hasattr(_core, name):
        instead = f"mg.{name}"
    if instead is None and hasattr(_core.linalg, name):
        instead = f"mg.linalg.{name}"
    fail(
        f"{library}'s {name} was given a traced value, which holds no number yet. "
        f"Write {instead or 'it with the functions of montegrad'} instead."
    )


class Traced(Traceable):
    """What the traced types and the inputs share: operators, and refusals to act as a number."""

    _handle: Handle
    __pandas_priority__ = 5000  # above a DataFrame's, so that pandas leaves operators to this

    def _traced(self) -> Handle:
        return self._handle

    @property
    def shape(self) -> tuple[int, ...]:
        """As NumPy would give it."""
        return shape_of(self._handle)

    __add__: _Gives[Any] = _operator("add")
    __radd__: _Gives[Any] = _operator("add", True)
    __sub__: _Gives[Any] = _operator("subtract")
    __rsub__: _Gives[Any] = _operator("subtract", True)
    __mul__: _Gives[Any] = _operator("multiply")
    __rmul__: _Gives[Any] = _operator("multiply", True)
    __truediv__: _Gives[Any] = _operator("divide")
    __rtruediv__: _Gives[Any] = _operator("divide", True)
    __floordiv__: _Gives[Any] = _operator("floor_divide")
    __rfloordiv__: _Gives[Any] = _operator("floor_divide", True)
    __mod__: _Gives[Any] = _operator("remainder")
    __rmod__: _Gives[Any] = _operator("remainder", True)
    __pow__: _Gives[Any] = _operator("power")
    __rpow__: _Gives[Any] = _operator("power", True)
    __matmul__: _Gives[Any] = _operator("matmul")
    __rmatmul__: _Gives[Any] = _operator("matmul", True)
    __lt__: _Gives[Bool] = _operator("less")
    __le__: _Gives[Bool] = _operator("less_equal")
    __gt__: _Gives[Bool] = _operator("greater")
    __ge__: _Gives[Bool] = _operator("greater_equal")
    __eq__: _Gives[Bool] = _operator("equal")  # type: ignore[assignment]
    __ne__: _Gives[Bool] = _operator("not_equal")  # type: ignore[assignment]
    __and__: _Gives[Bool] = _operator("bitwise_and")
    __rand__: _Gives[Bool] = _operator("bitwise_and", True)
    __or__: _Gives[Bool] = _operator("bitwise_or")
    __ror__: _Gives[Bool] = _operator("bitwise_or", True)
    __xor__: _Gives[Bool] = _operator("bitwise_xor")
    __rxor__: _Gives[Bool] = _operator("bitwise_xor", True)

    def __hash__(self) -> int:
        fail(
            "a traced value was looked up in a set or a dictionary, but it holds no number yet. "
            "Index an mg.Vector or an mg.Data with it, or join comparisons with |."
        )

    def __format__(self, specification: str) -> str:
        return self._refuse_number() if specification else repr(self)

    def __copy__(self) -> Traced:
        return self  # it never changes, and the copies of an input are that input

    def __deepcopy__(self, _: object) -> Traced:
        return self

    @classmethod
    def __torch_function__(
        cls, function: Any, _: object, operands: Any = (), __: Any = None
    ) -> Any:
        if function.__name__ in _TORCH_OPERATORS:
            return NotImplemented
        _refuse_foreign("PyTorch", function.__name__)

    def __neg__(self) -> Any:
        return wrap(_operators.negative(self._traced()))

    def __pos__(self) -> Any:
        return wrap(self._traced())

    def __abs__(self) -> Any:
        return wrap(_operators.absolute(self._traced()))

    def __invert__(self) -> Bool:
        return wrap(_operators.invert(self._traced()))

    def __bool__(self) -> bool:
        fail(
            "a traced value was used as True or False, but it differs from sample to sample. "
            "For `if`, write mg.select(condition, a, b); for `and`, `or` and `not`, write &, | "
            "and ~; for max and min, mg.max and mg.min; and for `while`, mg.fold_until."
        )

    def _refuse_number(self, *_: object) -> NoReturn:
        fail(
            "a traced value was used as a plain number, but it holds none yet. Write mg.exp for "
            "math.exp, and so on; mg.to_int for int; and mg.fold for range. To index a list or an "
            "array with it, make that an mg.Data or an mg.Vector. Outside a model, use get()."
        )

    __float__ = __int__ = __index__ = __round__ = __floor__ = __ceil__ = _refuse_number

    def __array__(self, *_: object, **__: object) -> NoReturn:
        fail(
            "a traced value was used as a NumPy array, but it holds no numbers yet. To gather "
            "some, write mg.Vector([...]). To index an array with it, make that an mg.Data. "
            "Outside a model, use get()."
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if "out" in options:
            fail("a traced value cannot go into a NumPy array. Write a = a + x, and not a += x.")
        if method != "__call__" or options or ufunc.__name__ not in _operators.BY_UFUNC:
            _refuse_foreign("NumPy", ufunc.__name__)
        return wrap(_operators.BY_UFUNC[ufunc.__name__](*map(lower, operands)))

    def __array_function__(self, function: Any, *_: object) -> NoReturn:
        _refuse_foreign("NumPy", function.__name__)

    def __repr__(self) -> str:
        return f"<traced {type(self).__name__}{f' of shape {self.shape}' if self.shape else ''}>"


class Indexed(Traced):
    """What has elements, or rows."""

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single number has no len()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return wrap(element(self._traced(), key))

    def __setitem__(self, key: Any, value: Any) -> None:
        fail("a traced value never changes. Make a new one, with mg.tabulate or mg.Vector([...]).")

    def slice(self, first: Scalar, count: int) -> Vector:
        """`count` elements of a vector from `first` on, which may be traced."""
        start = position(_handles.integer(first, "first"), len(self))
        return wrap(_core.slice(_handles.vector(self, "it"), start, whole(count, "count")))

    @property
    def T(self) -> Any:
        """The transpose of a matrix. A vector is its own."""
        return wrap(
            _core.linalg.transpose(self._traced()) if len(self.shape) == 2 else self._traced()
        )

    def reshape(self, rows: int, cols: int) -> Matrix:
        """Its elements, row after row. One of the two may be -1, for what is left."""
        elements, rows, cols = self._elements(), whole(rows, "rows"), whole(cols, "cols")
        rest = elements.size() // max(-rows * cols, 1)
        return wrap(
            _core.in_rows(rest if rows == -1 else rows, rest if cols == -1 else cols, elements)
        )

    def _elements(self) -> Handle:
        return _handles.vector(wrap(_handles.real_or_vector(self, "it")), "it")

    def _reduced(self, reduce: Any, axis: int | None) -> Any:
        rank = len(self.shape)
        if axis is not None:
            whole(axis, "axis", -rank, rank - 1)
        if axis is None or rank < 2:
            return wrap(reduce(self._elements()))
        rows = (self.T if axis % 2 == 0 else self)._traced()
        return wrap(_core.tabulate(rows.rows(), lambda i: reduce(_core.at(rows, i))))

    def sum(self, axis: int | None = None) -> Any:
        """Of all its elements, or along one axis."""
        return self._reduced(_core.sum, axis)

    def mean(self, axis: int | None = None) -> Any:
        """The same, over their number. For a mean over samples, see `across`."""
        return self.sum(axis) / (math.prod(self.shape) if axis is None else self.shape[axis])

    def min(self, axis: int | None = None) -> Any:
        """The least of its elements, or along one axis."""
        return self._reduced(_core.min, axis)

    def max(self, axis: int | None = None) -> Any:
        """The greatest, likewise."""
        return self._reduced(_core.max, axis)


class Bool(Traced):
    """A traced condition. Branch on it with `select`, and join it with `&`, `|` and `~`."""

    def __init__(self, value: bool | Bool) -> None:
        self._handle = _handles.condition(value, "the value")


class Int(Traced):
    """A traced integer of 32 bits. `/`, `//` and `%` are Python's."""

    def __init__(self, value: int | Int | Bool) -> None:
        self._handle = _handles.integer(value, "the value")


class Real(Traced):
    """A traced number, in the program's precision."""

    def __init__(self, value: Scalar) -> None:
        self._handle = _handles.real(value, "the value")

    __add__: _Operator[Real]
    __radd__: _Operator[Real]
    __sub__: _Operator[Real]
    __rsub__: _Operator[Real]
    __mul__: _Operator[Real]
    __rmul__: _Operator[Real]
    __truediv__: _Operator[Real]
    __rtruediv__: _Operator[Real]
    __pow__: _Operator[Real]


class Vector(Indexed):
    """Traced numbers, at least one, from a list or an array. Use `Data` for ones that change."""

    def __init__(self, elements: Array) -> None:
        self._handle = _handles.vector(elements, "elements")

    @staticmethod
    def filled(size: int, value: Scalar) -> Vector:
        """`size` copies of the value."""
        return wrap(_core.filled(whole(size, "size"), _handles.real(value, "value")))

    def size(self) -> int:
        """The number of elements."""
        return len(self)


class Matrix(Indexed):
    """Traced numbers in rows, from a list of rows or an array."""

    def __init__(self, rows: Array) -> None:
        self._handle = _handles.matrix(rows, "rows")

    def rows(self) -> int:
        """The number of rows."""
        return self.shape[0]

    def cols(self) -> int:
        """The number of columns."""
        return self.shape[1]

    def elements(self) -> Vector:
        """All of them, row after row."""
        return wrap(_core.elements(self._handle))


_CLASSES = {getattr(_core, kind.__name__): kind for kind in (Bool, Int, Real, Vector, Matrix)}


def wrap(handle: Handle) -> Any:
    value = object.__new__(_CLASSES[type(handle)])
    value._handle = handle
    return value
