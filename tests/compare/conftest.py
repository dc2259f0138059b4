import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """Makes raw tables, with gaps, ties, a constant, text and flags."""

    def make(size, gaps=0.05, kinds="abc"):
        return pd.DataFrame(
            {
                "amount": np.where(rng.random(size) < gaps, np.nan, rng.normal(size=size)),
                "rating": rng.integers(1, 4, size),
                "version": 7,
                "kind": rng.choice(list(kinds), size),
                "paid": rng.random(size) < 0.3,
            }
        )

    return make


@pytest.fixture
def shown():
    """Renders a result in every way, and returns its summary."""

    def render(found):
        json.dumps(found.to_dict(), allow_nan=False)
        assert found.plot(Figure().subplots()).has_data()
        return repr(found)

    return render
