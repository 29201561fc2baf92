"""Data as people hold it."""

import decimal
import pickle

import montegrad as mg
import numpy as np
import pandas as pd
import pytest

ROWS = np.array([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]])


class OnlyDlpack:
    def __dlpack__(self, **options):
        return ROWS.astype(np.int16).__dlpack__(**options)

    def __dlpack_device__(self):
        return ROWS.__dlpack_device__()


FORMS = [
    *(
        ROWS.astype(kind)
        for kind in ["?", "i1", "u8", "f2", "f4", ">f8", ">i4", np.longdouble, object]
    ),
    ROWS.tolist(),
    tuple(ROWS),
    [[decimal.Decimal(x) for x in row] for row in ROWS.tolist()],
    np.asfortranarray(ROWS),
    ROWS[::-1, ::-1].copy()[::-1, ::-1],
    np.repeat(ROWS, 2, axis=1)[:, ::2],
    np.ma.array(ROWS),
    pd.DataFrame(ROWS, index=[7, 3]),
    pd.DataFrame(ROWS).astype({0: "Int64", 1: "boolean", 2: "category"}),
    OnlyDlpack(),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_values(form):
    assert mg.Data("x", form).get().tolist() == ROWS.tolist()
    assert mg.simulate(lambda: mg.Matrix(form), 1)[0].tolist() == ROWS.tolist()
    param = mg.Param("x", np.zeros((2, 3)))
    param.set(form)
    assert param.get().tolist() == ROWS.tolist()


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ([1, 2, None], r"price\[2\], in row 2, is missing"),
        (np.array([[1, 2], [3, np.nan]]), r"price\[1\]\[1\], in row 1, is missing"),
        (np.ma.array([1, 2], mask=[0, 1]), "in row 1, is missing"),
        (pd.Series([1, None], dtype="Int64"), "in row 1, is missing"),
        (pd.Series([True, None], dtype="boolean"), "in row 1, is missing"),
        (pd.Series([1, None], dtype="category"), "in row 1, is missing"),
        (None, "price is missing"),
        ([1, "2"], r"price\[1\] is '2'"),
        (pd.Series(["1.5", "x"]), r"price\[0\] is '1.5'"),
        ([[1, 2], [3, 4], [5]], "row 2 of price has shape"),
        ([1j], "price holds complex"),
        (np.array(["2020-01-01"], "M8[D]"), "price holds datetime"),
        (np.zeros((2, 2, 2)), r"price has shape \(2, 2, 2\)"),
        ([], "price has shape 0"),
        ({"a": 1}, "price is {'a': 1}"),
    ],
)
def test_bad_data_is_named(form, message):
    with pytest.raises(mg.Error, match=rf"test_data.py:\d+: .*{message}"):
        mg.Data("price", form)


@pytest.mark.parametrize("bad", [ROWS.T, ROWS.ravel(), 1.0, ROWS * np.nan, ROWS + 5])
def test_a_refused_set_changes_nothing(bad):
    weights = mg.Param("weights", ROWS, bounds=(-1, 2))
    with pytest.raises(mg.Error, match="weights"):
        weights.set(bad)
    assert weights.get().tolist() == ROWS.tolist()


def test_an_input_owns_its_values():
    given = ROWS.copy()
    data = mg.Data("x", given)
    given[0, 0] = data.get()[0, 1] = 9
    assert data.get().tolist() == ROWS.tolist()


def test_a_gap_in_pandas_codes_is_no_index():
    codes = mg.Data("codes", pd.Series(["a", None, "b"], dtype="category").cat.codes)
    with pytest.raises(mg.Error, match="-1"):
        mg.compile(lambda: mg.sum(mg.Vector([1, 2])[codes])).estimate()


def test_a_pickled_parameter_keeps_its_bounds():
    copy = pickle.loads(pickle.dumps(mg.Param("scale", [1, 2], mg.Bounds.positive())))
    assert copy.get().tolist() == [1, 2]
    with pytest.raises(mg.Error, match="strictly between"):
        copy.set([1, -2])
