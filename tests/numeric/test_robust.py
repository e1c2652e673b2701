import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from compositor.numeric.robust import FitStep, fit_robust, select_median


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=30))
def test_select_median_returns_upper_median(values):
    assert select_median(np.array(values)) == sorted(values)[len(values) // 2]


def test_fit_robust_recovers_line_and_gives_outliers_zero_weight():
    x = np.linspace(0, 1, 50)
    is_outlier = np.arange(50) % 10 == 0
    values = 2 + 3 * x + 20 * is_outlier
    design = np.array([np.ones(50), x])
    fit = fit_robust(design, values, np.ones(50), [FitStep()] * 4, ridge=0, cutoff_ratio=4, min_cutoff=0.01)
    assert np.allclose(fit.coefficients, [2, 3])
    assert ((fit.weights == 0) == is_outlier).all()
