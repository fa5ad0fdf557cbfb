"""Floating-point arithmetic as a GPU rounds it, where NumPy has no operation of its own."""

import numpy as np

from attn_numba.sim.ir.lanes import Value

_SPLITTER = 2.0**27 + 1


def fma(a: Value, b: Value, c: Value, rounding: str = "rn") -> Value:
    """`a * b + c`, rounded once: to nearest, or towards zero, minus or plus infinity ("rz", "rm", "rp")."""
    dtype = a.dtype
    product = a.astype(np.float64) * b  # exact, unless the operands are float64
    total = product + c
    if rounding == "rn" and dtype != np.float64:
        return total.astype(dtype)
    from_c = total - product
    lost = (product - (total - from_c)) + (c - from_c)
    if dtype == np.float64:
        (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
        lost = lost + (a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)
    lost = np.where(np.isfinite(lost), lost, 0.0)
    return rounded(total, dtype, rounding, lost)


def _halves(value: Value) -> tuple[Value, Value]:
    """Two numbers of 26 bits each that add up to a float64, so that their products are exact."""
    scaled = value * _SPLITTER
    high = scaled - (scaled - value)
    return high, value - high


def rounded(value: Value, dtype: np.dtype, rounding: str, lost: Value = 0.0) -> Value:
    """`value + lost` as a `dtype`, where `lost` is too small for `value` to hold."""
    nearest = np.where(lost == 0, value, value + lost).astype(dtype)[()]
    if rounding == "rn":
        return nearest
    error = (value - nearest.astype(np.float64)) + lost
    target = {"rz": 0.0, "rm": -np.inf, "rp": np.inf}[rounding]
    overshot = ((error < 0) & (target < nearest)) | ((error > 0) & (target > nearest))
    return np.where(overshot, np.nextafter(nearest, dtype.type(target)), nearest)[()]


def to_integer(value: Value, dtype: np.dtype) -> Value:
    """Round towards zero, and stop at the type's limits. NaN gives 0, or the top bit alone if 64 bits are involved."""
    limits, whole = np.iinfo(dtype), np.trunc(value.astype(np.float64))
    inside = np.where((whole > limits.min) & (whole < limits.max), whole, 0).astype(dtype)
    result = np.where(whole >= limits.max, dtype.type(limits.max), inside)
    result = np.where(whole <= limits.min, dtype.type(limits.min), result)
    if 8 in (value.itemsize, dtype.itemsize):
        result = np.where(np.isnan(whole), np.uint64(1 << limits.bits - 1).astype(dtype), result)
    return result[()]


def from_bfloat16(bits: Value) -> Value:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bfloat16(value: Value) -> Value:
    """The bits of the nearest bfloat16, as a uint16."""
    bits = value.astype(np.float32).view(np.uint32)
    nearest = (bits + (0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    return np.where(np.isnan(value), np.uint16(0x7FFF), nearest)[()]
