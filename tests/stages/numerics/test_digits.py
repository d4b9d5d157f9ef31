import math

import numpy as np
import pytest

from stages.numerics.digits import error_text, with_error


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (4 * math.pi, 6.1e-13, "12.56637061435917 ± 6.2e-13"),
        (6.15881108388, 9.25e-3, "6.1588 ± 9.3e-03"),
        (1234567.0, 2500.0, "1.2346e+06 ± 2.6e+03"),
        (2.0, 0.25, "2.00 ± 2.5e-01"),
        (3e-9, 0.5, "0 ± 5.1e-01"),
        (0.1, 0.0, "0.1 ± 0"),
        (1.5, math.inf, "1.5 ± inf"),
    ],
)
def test_the_digits_follow_the_error(value, error, text):
    assert with_error(value, error) == text


def test_the_printed_interval_holds_the_true_one_and_little_more():
    random = np.random.default_rng(0)
    for _ in range(2000):
        value = random.normal() * 10.0 ** random.integers(-30, 30)
        error = abs(value) * 10.0 ** random.uniform(-13, 2)
        shown, width = map(float, with_error(value, error).split(" ± "))
        assert abs(shown - value) + error <= width * (1 + 1e-12) < 1.25 * error


def test_an_error_is_never_rounded_down():
    assert [error_text(x) for x in (1.01e-3, 1e-3, 9.96e5)] == ["1.1e-03", "1.0e-03", "1.0e+06"]
