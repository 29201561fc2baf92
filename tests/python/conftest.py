import os
from pathlib import Path

import montegrad as mg
import pytest

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def build(root):
    return Path(os.environ.get("MONTEGRAD_BUILD_DIR", root / "build"))


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not mg.gpu_available():
        assert "MONTEGRAD_REQUIRE_GPU" not in os.environ, "There is no GPU."
        pytest.skip("This test needs a GPU, and there is none.")
    return request.param
