from fractions import Fraction

import numpy as np
import pytest

from attn_numba.sim.ir import floats


def neighbours(exact, dtype):
    """The floats just below and just above a fraction, which are one if it is a float."""
    near = dtype(float(exact))
    around = [np.nextafter(near, dtype(-np.inf)), near, np.nextafter(near, dtype(np.inf))]
    return max(x for x in around if Fraction(float(x)) <= exact), min(x for x in around if Fraction(float(x)) >= exact)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_fma_rounds_once_in_each_direction(dtype):
    rng = np.random.default_rng(0)
    a, b, c = rng.standard_normal((3, 200)).astype(dtype)
    c[:50] = -(a * b)[:50]  # all that is left is the product's rounding error
    results = {rounding: floats.fma(a, b, c, rounding) for rounding in ("rn", "rz", "rm", "rp")}

    for i in range(len(a)):
        exact = Fraction(float(a[i])) * Fraction(float(b[i])) + Fraction(float(c[i]))
        below, above = neighbours(exact, dtype)
        assert (results["rm"][i], results["rp"][i]) == (below, above)
        assert results["rz"][i] == min(below, above, key=abs)
        assert abs(Fraction(float(results["rn"][i])) - exact) <= (Fraction(float(above)) - Fraction(float(below))) / 2


def test_a_cast_to_an_integer_stops_at_the_limits():
    values = np.array([-1e30, -1.9, 1.9, 1e30], np.float32)

    assert floats.to_integer(values, np.dtype(np.int64)).tolist() == [-(2**63), -1, 1, 2**63 - 1]
    assert floats.to_integer(values, np.dtype(np.uint32)).tolist() == [0, 0, 1, 2**32 - 1]


def test_bfloat16_rounds_ties_to_even_and_keeps_nan():
    values = np.array([1 + 2**-8, 1 + 3 * 2**-8, -np.inf, np.nan], np.float32)

    np.testing.assert_array_equal(floats.from_bfloat16(floats.to_bfloat16(values)), [1, 1 + 2**-6, -np.inf, np.nan])
