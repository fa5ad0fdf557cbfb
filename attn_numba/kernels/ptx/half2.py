"""Arithmetic on two float16 numbers at once.

Numba has no half2 type, so a pair travels as a uint32 with its first number in the low 16 bits: exactly what one
32-bit load from a float16 array gives.
"""

from attn_numba.kernels.ptx.instruction import F32, U32, instruction


@instruction("fma.rn.f16x2 $result, $a, $b, $c;", pure=True)
def half2_fma(a: U32, b: U32, c: U32) -> U32:
    """`a * b + c` on both halves, rounded once to float16: one HFMA2 instruction."""


@instruction("mul.rn.f16x2 $result, $a, $b;", pure=True)
def half2_mul(a: U32, b: U32) -> U32:
    """`a * b` on both halves."""


@instruction("{ .reg .b16 low, high; mov.b32 {low, high}, $pair; cvt.f32.f16 $result, low; }", pure=True)
def half2_low(pair: U32) -> F32:
    """The first number of a pair."""


@instruction("{ .reg .b16 low, high; mov.b32 {low, high}, $pair; cvt.f32.f16 $result, high; }", pure=True)
def half2_high(pair: U32) -> F32:
    """The second number of a pair."""


@instruction("{ .reg .b16 l, h; cvt.rn.f16.f32 l, $low; cvt.rn.f16.f32 h, $high; mov.b32 $result, {l, h}; }", pure=True)
def half2_pack(low: F32, high: F32) -> U32:
    """Round two numbers to float16 and pair them."""
