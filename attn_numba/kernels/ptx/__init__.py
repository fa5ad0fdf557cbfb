"""GPU instructions that Numba has no spelling for, as functions that any `@cuda.jit` kernel can call."""

from attn_numba.kernels.ptx.half2 import half2_fma, half2_high, half2_low, half2_mul, half2_pack

__all__ = ["half2_fma", "half2_high", "half2_low", "half2_mul", "half2_pack"]
