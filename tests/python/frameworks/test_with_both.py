import runpy

import montegrad as mg
import pytest


def test_the_contract(root):
    assert runpy.run_path(str(root / "tests/compatibility/quickstart.py"))[
        "history"
    ].values.shape == (300,)


def test_a_fit_goes_to_arviz():
    arviz = pytest.importorskip("arviz")

    def model(m):
        m.predict("next", mg.Normal(m.latent("x", mg.Normal(2, 1), 3)[0], 1))

    data = mg.vi.fit(model).to_arviz(4000)
    assert data.posterior["x"].shape == (1, 4000, 3)
    assert data.posterior_predictive["next"].std() == pytest.approx(2**0.5, abs=0.1)
    assert arviz.summary(data, kind="stats")["mean"].astype(float).tolist() == pytest.approx(
        [2] * 3, abs=0.1
    )
