"""A traced expression gives what Python and NumPy give."""

import collections
import itertools
import operator

import montegrad as mg
import numpy as np
import pandas as pd
import pytest

from support import assert_right, evaluate

V = np.array([1.5, -2.0, 3.25, 0.5])
M = np.arange(12.0).reshape(3, 4) - 4.5
ARITHMETIC = [
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    operator.floordiv,
    operator.mod,
]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@pytest.mark.parametrize("op", ARITHMETIC + COMPARISONS)
def test_integers_of_either_sign(op):
    pairs = list(itertools.product([-7, -6, -1, 0, 5, 6], [-3, -1, 2, 6]))
    a, b = (mg.Data("x", side) for side in zip(*pairs, strict=True))
    exact = [op(*pair) for pair in pairs]
    unknown = evaluate(lambda: [op(mg.to_int(x), mg.to_int(y)) for x, y in zip(a, b, strict=True)])
    assert unknown.tolist() == exact
    assert evaluate(lambda: [op(mg.Int(x), y) for x, y in pairs]).tolist() == exact
    assert evaluate(lambda: [op(x, mg.Int(y)) for x, y in pairs]).tolist() == exact


def random_expression(rng, depth):
    if depth == 0:
        constant = int(rng.integers(-5, 6))
        return (lambda i: i) if rng.random() < 0.6 else lambda i: 0 * i + constant
    left, right = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    op = rng.choice([
        operator.add, operator.sub, operator.mul, lambda a, b: abs(a) - b**2 % 3,
        lambda a, b: a // (2 * b + 1), lambda a, b: a % (2 * b + 1),
        lambda a, b: -a // (abs(b) + 1),
    ])  # fmt: skip
    return lambda i: op(left(i), right(i))


@pytest.mark.parametrize("seed", range(40))
def test_the_ranges_that_spare_the_rules_are_never_too_narrow(seed):
    f = random_expression(np.random.default_rng(seed), 3)
    assert evaluate(lambda: mg.tabulate(9, f)).tolist() == [f(i) for i in range(9)]
    picked = evaluate(lambda: mg.tabulate(9, lambda i: mg.Vector(V)[f(i) % 8 - 4]))
    assert picked.tolist() == [V[f(i) % 8 - 4] for i in range(9)]


@pytest.mark.parametrize("op", ARITHMETIC)
@pytest.mark.parametrize(("a", "b"), list(itertools.product([np.float64(-1.25), V, M], repeat=2)))
def test_shapes_broadcast_from_either_side(op, a, b):
    x, y = mg.Data("x", a), mg.Param("y", b)
    for model in (lambda: op(x, y), lambda: op(a, y), lambda: op(x, b), lambda: op(a.tolist(), y)):
        np.testing.assert_allclose(evaluate(model), op(a, b), 1e-14)


@pytest.mark.parametrize(("a", "b"), [(V, V), (M, V), (V, M.T), (M, M.T)])
def test_matrix_products(a, b):
    x, y = mg.Data("x", a), mg.Data("y", b)
    for model in (lambda: x @ y, lambda: a @ y, lambda: x @ b):
        np.testing.assert_allclose(evaluate(model), a @ b, 1e-14)


S = np.s_
KEYS = [0, -1, np.int8(-3), S[1:], S[:-1], S[::-1], S[::2], S[-2:99], [2, 0, -1], np.array([1, -1])]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("array", [V, M])
def test_one_index(array, key):
    assert evaluate(lambda: mg.Data("x", array)[key]).tolist() == array[key].tolist()


@pytest.mark.parametrize(
    "key", [S[1, -1], S[:, 2], S[-1, 1:3], S[1:, ::-2], S[[2, 0], 1], S[:, [0, 3]]]
)
def test_two_indices(key):
    assert evaluate(lambda: mg.Matrix(M)[key]).tolist() == M[key].tolist()


def test_powers_logic_and_functions():
    x = mg.Data("x", -1.5)
    traced = evaluate(lambda: [
        x**2, x**3, 2**x, x**-1, mg.Int(3) ** 5, abs(x), +x, (x < 0) * 4, (x < 0) + (x < 1),
        (x < 0) & (x > 0), (x < 0) | (x > 0), (x < 0) ^ (x < 1), ~(x > 0), sum(mg.Vector(V)),
        mg.max(M), mg.sum(mg.exp(M).T[1]), mg.sum(pd.Series(V) * x), mg.concat(x, V, 7)[-1],
    ])  # fmt: skip
    exact = [2.25, -3.375, 2**-1.5, -1 / 1.5, 243, 1.5, -1.5, 4, 2, 0, 1, 0, 1, V.sum(), M.max()]
    np.testing.assert_allclose(traced, [*exact, np.exp(M[:, 1]).sum(), -1.5 * V.sum(), 7], 1e-13)


def test_a_state_of_tuples_and_dictionaries():
    pair = collections.namedtuple("pair", "count rows")

    def step(i, s):
        return {"pair": pair(s["pair"].count + i, s["pair"].rows * 2), "seen": s["seen"] | (i == 2)}

    def model():
        last = mg.fold(4, {"pair": pair(0, M), "seen": False}, step)
        return [last["pair"].count, last["pair"].rows[0, 0], last["seen"]]

    assert evaluate(model).tolist() == [6, 16 * M[0, 0], 1]


def test_a_negative_index_that_is_drawn_has_the_right_gradient():
    logits = mg.Param("logits", np.zeros(4))
    program = mg.compile(lambda: mg.Vector(V)[mg.sample(mg.Categorical.from_logits(logits)) - 1])
    assert_right(program.estimate(samples=1 << 20).grad(logits), (np.roll(V, 1) - V.mean()) / 4)


def test_inputs_are_found_in_lists_and_dictionaries():
    a, b = mg.Param("a", 1.0), mg.Param("b", 1.0)
    assert [a, b].index(b) == 1
    assert {a: 1, b: 2}[b] == 2


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_reductions(name, axis):
    reduce = operator.methodcaller(name, axis)
    traced = evaluate(lambda: reduce(mg.Data("x", M).reshape(-1, 3)))
    np.testing.assert_allclose(traced, reduce(M.reshape(-1, 3)), 1e-14)


@pytest.mark.parametrize("factor", [3, -3])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_product_fails_just_where_it_would_wrap(factor, sign):
    largest = (2**31 - 1) // 3

    def product(size):
        whole = mg.to_int(mg.Data("x", sign * size))
        return factor * whole % 1000

    assert mg.compile(lambda: product(largest), precision="float64").estimate().value().mean == (
        factor * sign * largest % 1000
    )
    with pytest.raises(mg.Error, match="within 32 bits"):
        mg.compile(lambda: product(largest + 1), precision="float64").estimate()
