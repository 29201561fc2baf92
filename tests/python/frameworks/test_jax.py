import math

import jax
import jax.numpy as jnp
import montegrad as mg
import montegrad.jax
import numpy as np
import pytest

loc, level = mg.Param("loc", [0.0, 0.0]), mg.Data("level", 0.0)
EXACT = np.array([1, 2]) / math.sqrt(4 * math.pi)


@pytest.fixture
def f(device):
    program = mg.compile(
        lambda: mg.select(mg.sum(mg.sample(mg.DiagonalNormal(loc * [1, 2], 1))) > level, 1, 0),
        device=device,
    )

    def expectation(x, seed=1, at=1.5):
        return montegrad.jax.expectation(program, {loc: x, level: at}, samples=1 << 21, seed=seed)

    return expectation


X = np.full(2, 0.5, np.float32)


@pytest.mark.parametrize(
    "differentiate",
    [jax.grad, jax.jacfwd, lambda f: jax.jit(jax.grad(f)), lambda f: jax.grad(jax.jit(f))],
)
def test_the_gradient_crosses_a_jump(f, differentiate):
    np.testing.assert_allclose(differentiate(lambda x: 3 * f(x))(X), 3 * EXACT, 0.01)
    assert (loc.get().tolist(), level.get()) == ([0, 0], 0)


def test_a_seed_may_be_traced_or_a_key(f):
    plain = [f(X, seed).item() for seed in range(3)]
    assert len(set(plain)) == 3
    assert jax.vmap(f, (None, 0))(X, jnp.arange(3)).tolist() == plain
    assert jax.lax.scan(lambda x, seed: (x, f(x, seed)), X, jnp.arange(3))[1].tolist() == plain
    assert (
        jax.jit(f)(X, jax.random.key(1)) == f(X, jax.random.PRNGKey(1)) != f(X, jax.random.key(2))
    )
    assert f(X, 2**40 + 1) != f(X, 1)


def test_double_precision(f):
    with jax.enable_x64():
        assert jax.jit(jax.grad(f))(X.astype(float)).dtype == jnp.float64


def test_mistakes(f):
    with pytest.raises(mg.Error, match="level, which is Data"):
        jax.grad(lambda at: f(X, at=at))(1.5)
    with pytest.raises(mg.Error, match=r"loc was given shape \(1,\)"):
        jax.jit(f)(X[:1])
    with pytest.raises(mg.Error, match="missing or NaN"):
        f(X * np.nan)
    with pytest.raises(mg.Error, match="first derivative alone"):
        jax.hessian(f)(X)


@pytest.mark.parametrize("dtype", [bool, jnp.int8, jnp.bfloat16, jnp.float32])
def test_an_array_is_data(dtype):
    assert mg.Data("x", jnp.array([[1, 0], [1, 1]], dtype).T).get().tolist() == [[1, 1], [0, 1]]


def test_what_jax_does_not_hold_keeps_its_digits_and_a_list_its_gradients():
    times = mg.Data("times", [0, 0])
    program = mg.compile(lambda: (times[1] - times[0]) * mg.sum(loc), precision="float64")

    def f(a):
        return montegrad.jax.expectation(
            program, {times: np.array([0, 30]) + 2**32, loc: [a, 2 * a]}
        )

    assert jax.jit(jax.grad(f))(1.0) == 90
