"""Complex arithmetic, part by part as Numba does it, so that the roundings and the infinities are the same."""

import operator
from collections.abc import Callable

import numpy as np

from attn_numba.sim.ir.lanes import Value


def from_parts(real: Value, imag: Value) -> Value:
    """Both parts have one type. `real + 1j * imag` would turn an infinity into NaN."""
    whole = np.empty(np.broadcast_shapes(real.shape, imag.shape), f"c{2 * real.itemsize}")
    whole.real, whole.imag = real, imag
    return whole[()]


def from_polar(length: Value, phase: Value) -> Value:
    """An infinite length keeps a part that is zero, and a length of zero needs no phase."""
    endless, aimless = np.isinf(length), ~np.isfinite(phase)
    real, imag = (
        np.where(endless & (unit == 0), unit / length, unit * length) for unit in (np.cos(phase), np.sin(phase))
    )
    whole = np.where(endless & aimless, from_parts(length, phase), from_parts(real, imag))
    return np.where((length == 0) & aimless, 0, whole)[()]


def exp(z: Value) -> Value:
    """NumPy's, but for the sign of one zero that the C standard leaves open."""
    return np.where(np.isneginf(z.real) & ~np.isfinite(z.imag), 0, np.exp(z))[()]


def multiply(a: Value, b: Value) -> Value:
    return from_parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide(a: Value, b: Value) -> Value:
    """Smith's method: scaling by the divisor's larger part keeps its square from overflowing."""
    flat = abs(b.real) >= abs(b.imag)
    large, small = np.where(flat, b.real, b.imag), np.where(flat, b.imag, b.real)
    ratio = small / large
    real = np.where(flat, a.real + a.imag * ratio, a.real * ratio + a.imag)
    imag = np.where(flat, a.imag - a.real * ratio, a.imag * ratio - a.real)
    return from_parts(real / (large + small * ratio), imag / (large + small * ratio))


def power(base: Value, exponent: Value) -> Value:
    """In polar form even for a whole exponent, so `z ** 2` is not quite `z * z`."""
    radius, angle = np.hypot(base.real, base.imag), np.arctan2(base.imag, base.real)
    length, phase, turned = radius**exponent.real, angle * exponent.real, exponent.imag != 0
    length = np.where(turned, length / np.exp(angle * exponent.imag), length)
    phase = np.where(turned, phase + exponent.imag * np.log(radius), phase)
    result = from_parts(length * np.cos(phase), length * np.sin(phase))
    vanishes = (base.real == 0) & (exponent.real == 0)  # Numba does not look at the base's imaginary part here
    return np.where(exponent == 0, 1, np.where(vanishes, 0, result))[()]


# With the floating-point instructions that each takes.
OPERATIONS: dict[str, tuple[Callable[[Value, Value], Value], int]] = {
    "+": (operator.add, 2),
    "-": (operator.sub, 2),
    "*": (multiply, 4),
    "/": (divide, 6),
    "**": (power, 8),
}
