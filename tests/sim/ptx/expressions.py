"""C++ expressions that compile to a wide range of instructions, each beside what NumPy says that it gives.

Operands: `i, j` int; `u, v` unsigned; `l, m` long long; `x, y` float; `d, e` double; `g, h` half; `s` a shift of 0 to
31; `odd` a float that may be NaN, infinite or huge; `lane`. A thread has one value of each.
"""

import math
from types import SimpleNamespace

import numpy as np

from attn_numba.device import CudaKernel

THREADS = 128


def each(function, *columns):
    return [function(*values) for values in zip(*(column.tolist() for column in columns), strict=True)]


def warps(values):
    return np.reshape(values, (-1, 32))


def per_warp(values):
    return np.repeat(values, 32)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def bfloat16(x):
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


def rounded_down(exact):
    nearest = exact.astype("f4")
    return np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest)


INTEGERS = {
    "int(u * v + u - v)": lambda o: (o.u * o.v + o.u - o.v).view("i4"),
    "i / j": lambda o: each(quotient, o.i, o.j),
    "i % j": lambda o: np.fmod(o.i, o.j),
    "i / 7 + i % 5": lambda o: each(lambda i: quotient(i, 7) + i - 5 * quotient(i, 5), o.i),
    "u / (v >> 20) + u % 11": lambda o: o.u // (o.v >> 20) + o.u % 11,
    "l / m": lambda o: each(quotient, o.l, o.m),
    "l % m": lambda o: np.fmod(o.l, o.m),
    "l / 1000003": lambda o: each(lambda n: quotient(n, 1000003), o.l),
    "(long long)i * j + m": lambda o: o.i.astype("i8") * o.j + o.m,
    "__mulhi(i, int(v))": lambda o: o.i.astype("i8") * o.v.view("i4") >> 32,
    "__mul64hi(l, -l)": lambda o: each(lambda n: -n * n >> 64, o.l),
    "__umul64hi(l, l)": lambda o: np.array(each(lambda n: (n % 2**64) ** 2 >> 64, o.l), "u8").view("i8"),
    "min(i, j) + (long long)max(u, v) + abs(j)": lambda o: np.minimum(o.i, o.j) + np.maximum(o.u, o.v) + abs(o.j),
    "(i >> s) ^ (l >> s)": lambda o: (o.i >> o.s) ^ (o.l >> o.s),
    "(u << s) | (~v >> s)": lambda o: (o.u << o.s.astype("u4")) | (~o.v >> o.s.astype("u4")),
    "(u >> 5 & 0x3ff) + (i << 9 >> 20)": lambda o: ((o.u >> 5 & 0x3FF) + (o.i << 9 >> 20)).astype("u4"),
    "(signed char)i + (unsigned short)j": lambda o: o.i.astype("i1").astype("i8") + o.j.astype("u2"),
    "__popc(u) + 100 * __popcll(l)": lambda o: each(
        lambda u, n: u.bit_count() + 100 * n.bit_count(), o.u, o.l.view("u8")
    ),
    "__clz(u >> s)": lambda o: each(lambda u, s: 32 - (u >> s).bit_length(), o.u, o.s),
    "__ffs(u << s)": lambda o: each(lambda n: (n & -n).bit_length(), o.u << o.s.astype("u4")),
    "__dp4a(i, j, 7)": lambda o: 7 + (o.i.view("i1").astype(int) * o.j.view("i1")).reshape(-1, 4).sum(axis=1),
    "__dp4a(u, v, 7u)": lambda o: 7 + (o.u.view("u1").astype(int) * o.v.view("u1")).reshape(-1, 4).sum(axis=1),
    "bit_mask(s, u % 40)": lambda o: each(lambda s, n: (1 << n) - 1 << s & 2**32 - 1, o.s, o.u % 40),
    "__brev(u)": lambda o: each(lambda u: int(f"{u:032b}"[::-1], 2), o.u),
    "__byte_perm(u, v, 0x5140)": lambda o: o.u & 255 | (o.v & 255) << 8 | (o.u & 0xFF00) << 8 | (o.v & 0xFF00) << 16,
    "__funnelshift_l(u, v, s)": lambda o: each(lambda u, v, s: (v << 32 | u) << s >> 32 & 2**32 - 1, o.u, o.v, o.s),
    "(i < j) + 2 * (u < v) + 4 * (x >= y)": lambda o: (o.i < o.j) + 2 * (o.u < o.v) + 4 * (o.x >= o.y),
    "(odd != odd) + 2 * !(odd < 1.0f) + 4 * isinf(odd)": lambda o: (
        np.isnan(o.odd) + 2 * ~(o.odd < 1) + 4 * np.isinf(o.odd)
    ),
    "int(x * 9)": lambda o: np.trunc(o.x * 9),
    "__float2int_rn(x) + 100 * __float2int_rd(y)": lambda o: np.rint(o.x) + 100 * np.floor(o.y),
    "__float2int_rz(odd)": lambda o: np.clip(np.nan_to_num(o.odd.astype("f8")), -(2**31), 2**31 - 1).astype("i8"),
    "__float2uint_rz(odd)": lambda o: np.clip(np.nan_to_num(o.odd.astype("f8")), 0, 2**32 - 1).astype("i8"),
    "__float_as_int(__fadd_rd(x, y))": lambda o: rounded_down(o.x.astype("f8") + o.y).view("i4"),
    "__float_as_int(__int2float_rd(i))": lambda o: rounded_down(o.i.astype("f8")).view("i4"),
    "__float_as_int(fmaf(x, y, -__fmul_rn(x, y)))": lambda o: (
        (o.x.astype("f8") * o.y - o.x * o.y).astype("f4").view("i4")
    ),
    "(g < h) + 2 * __hbgt2(__halves2half2(g, h), __half2half2(0))": lambda o: (o.g < o.h) + 2 * ((o.g > 0) & (o.h > 0)),
    "__shfl_sync(ALL, l, 5)": lambda o: per_warp(warps(o.l)[:, 5]),
    "__shfl_sync(ALL, i, s)": lambda o: np.take_along_axis(warps(o.i), warps(o.s), axis=1).ravel(),
    "__shfl_up_sync(ALL, lane, 3)": lambda o: np.where(o.lane >= 3, o.lane - 3, o.lane),
    "__shfl_down_sync(ALL, lane, 3, 8)": lambda o: np.where(o.lane % 8 < 5, o.lane + 3, o.lane),
    "__shfl_xor_sync(ALL, lane, 9)": lambda o: o.lane ^ 9,
    "__ballot_sync(ALL, i < 0)": lambda o: per_warp(warps(o.i < 0) @ (1 << np.arange(32))),
    "__any_sync(ALL, s == 7) + 2 * __all_sync(ALL, s != 9)": lambda o: per_warp(
        warps(o.s == 7).any(axis=1) + 2 * warps(o.s != 9).all(axis=1)
    ),
    "__match_any_sync(ALL, lane % 2)": lambda o: 0x55555555 << o.lane % 2,
    "__syncthreads_count(i < 0)": lambda o: np.full(THREADS, (o.i < 0).sum()),
    "collatz(s + 1)": lambda o: each(lambda s: collatz(s + 1), o.s),
    "pick(s)": lambda o: np.select([o.s == 0, o.s == 1, o.s == 2, o.s < 8], [5, 17, -3, o.s**2], 0),
    "primes[s % 5]": lambda o: np.array([2, 3, 5, 7, 11])[o.s % 5],
    "swapped({i, l}).wide": lambda o: o.i,
}

FLOATS = {
    "x / y + sqrtf(fabsf(x))": lambda o: o.x / o.y + np.sqrt(abs(o.x)),
    "fmaxf(x, odd) + fminf(x, y)": lambda o: np.fmax(o.x, o.odd) + np.fmin(o.x, o.y),
    "expf(x)": lambda o: np.exp(o.x),
    "__expf(x) + exp2f(y)": lambda o: np.exp(o.x) + np.exp2(o.y),
    "expf(odd)": lambda o: np.exp(o.odd),
    "logf(fabsf(x))": lambda o: np.log(abs(o.x)),
    "sinf(x * 1e9f)": lambda o: np.sin((o.x * np.float32(1e9)).astype("f8")),
    "cosf(x)": lambda o: np.cos(o.x),
    "tanhf(x)": lambda o: np.tanh(o.x),
    "erff(x)": lambda o: each(math.erf, o.x),
    "powf(fabsf(x), y)": lambda o: abs(o.x) ** o.y,
    "rsqrtf(fabsf(x))": lambda o: abs(o.x) ** -0.5,
    "fmodf(x, y)": lambda o: np.fmod(o.x, o.y),
    "floorf(x) + ceilf(y) + roundf(x * y)": lambda o: np.floor(o.x) + np.ceil(o.y) + np.round(o.x * o.y),
    "copysignf(x, y) + __saturatef(x)": lambda o: np.copysign(o.x, o.y) + np.clip(o.x, 0, 1),
    "float(l)": lambda o: o.l.astype("f4"),
    "exp(d) + log(fabs(e))": lambda o: np.exp(o.d) + np.log(abs(o.e)),
    "cos(d * 1e12)": lambda o: np.cos(o.d * 1e12),
    "pow(fabs(d), e) + sqrt(fabs(e))": lambda o: abs(o.d) ** o.e + np.sqrt(abs(o.e)),
    "float(__hadd_rn(__hmul_rn(g, h), -g))": lambda o: o.g * o.h - o.g,
    "float(__hmax(g, h))": lambda o: np.maximum(o.g, o.h),
    "__high2float(__hfma2(__halves2half2(g, h), __half2half2(g), __half2half2(h)))": lambda o: (
        o.h.astype("f8") * o.g + o.h
    ).astype("f2"),
    "__low2float(__floats2half2_rn(x, y))": lambda o: o.x.astype("f2"),
    "float(__float2bfloat16(x))": lambda o: bfloat16(o.x),
    "float(__float2bfloat16(x) * __float2bfloat16(y))": lambda o: bfloat16(bfloat16(o.x) * bfloat16(o.y)),
}

UNSPECIFIED = ("__float2ll_rz(odd)", "__double2int_rz(odd)", "i / (s & 1)", "u % (s & 1)", "accumulator_layout()")
"""Integers that no manual defines. The simulator gives what a GPU does."""

_SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

constexpr unsigned ALL = 0xffffffff;
__constant__ int primes[] = {2, 3, 5, 7, 11};
struct Pair { int narrow; long long wide; };

__device__ __noinline__ Pair swapped(Pair p) { return {int(p.wide), p.narrow}; }

__device__ unsigned bit_mask(unsigned start, unsigned length) {
    asm("bmsk.clamp.b32 %0, %0, %1;" : "+r"(start) : "r"(length));
    return start;
}

__device__ int collatz(int n) {
    int steps = 0;
    while (true) {
        if (n == 1) break;
        ++steps;
        if (n % 2 == 0) { n /= 2; continue; }
        n = 3 * n + 1;
    }
    return steps;
}

__device__ int pick(int n) {
    switch (n) {
        case 0: return 5;
        case 1: return 17;
        case 2: return -3;
        case 3: case 4: case 5: case 6: case 7: return n * n;
        default: return 0;
    }
}

__device__ long long accumulator_layout() {
    __shared__ __align__(32) float places[256];
    for (int k = threadIdx.x; k < 256; k += blockDim.x) places[k] = k;
    __syncthreads();
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> c;
    nvcuda::wmma::load_matrix_sync(c, places, 16, nvcuda::wmma::mem_row_major);
    unsigned long long packed = 0;
    for (int k = 0; k < 8; ++k) packed = packed << 8 | int(c.x[k]);
    return packed;
}

extern "C" __global__ void evaluate(long long* integers, double* floats, PARAMETERS) {
    const int t = threadIdx.x, lane = t % 32;
    BODY
}
"""
_TYPES = {"i4": "int", "u4": "unsigned", "i8": "long long", "f2": "half", "f4": "float", "f8": "double"}


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def operands():
    rng = np.random.default_rng(7)

    def whole(dtype, limit=None):
        limits = np.iinfo(dtype)
        return rng.integers(-limit if limit else limits.min, limit or limits.max, THREADS, dtype)

    def real(dtype):
        return (3 * rng.standard_normal(THREADS)).astype(dtype)

    odd = np.resize(np.array([np.nan, np.inf, -np.inf, 3e9, -3e9, 1e30, -0.0, 0.5, -1.5], "f4"), THREADS)
    return {
        **{"i": whole("i4"), "j": whole("i4", 999) | 1, "u": whole("u4"), "v": whole("u4") | 1 << 20},
        **{"l": whole("i8"), "m": whole("i8", 2**40) | 1, "s": whole("i4") & 31, "odd": odd},
        **{"x": real("f4"), "y": real("f4"), "d": real("f8"), "e": real("f8"), "g": real("f2"), "h": real("f2")},
    }


def expected(oracle):
    with np.errstate(all="ignore"):
        return np.asarray(oracle(SimpleNamespace(**operands(), lane=np.arange(THREADS) % 32)))


def launch(folder):
    """The kernel, grid, block and arguments. The first two of those get a row for each expression."""
    inputs = operands()
    parameters = ", ".join(f"const {_TYPES[array.dtype.str[1:]]}* all_{name}" for name, array in inputs.items())
    body = [f"const auto {name} = all_{name}[t];" for name in inputs]
    for out, texts in (("integers", [*INTEGERS, *UNSPECIFIED]), ("floats", FLOATS)):
        body += [f"{out}[{row * THREADS} + t] = {text};" for row, text in enumerate(texts)]
    source = folder / "expressions.cu"
    source.write_text(_SOURCE.replace("PARAMETERS", parameters).replace("BODY", "\n    ".join(body)))
    outputs = np.zeros((len(INTEGERS) + len(UNSPECIFIED), THREADS), np.int64), np.zeros((len(FLOATS), THREADS))
    return CudaKernel(source, "evaluate"), 1, THREADS, (*outputs, *inputs.values())
