"""Copy an array into the layout that a rung needs: rows contiguous and aligned, and as wide as it was built for.

A block owns some rows of one head, and moves them in the widest words that both arrays allow. Each thread starts all
its loads before its first store. Neighbouring threads take neighbouring words, so if the two arrays differ in which
axis is contiguous, the words change hands in shared memory on their way.

What limits it: the memory's bandwidth, and with 2-byte words the number of loads and stores that can be issued.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, int32, int64, uint32

from attn_numba.device import Array, Device, address
from attn_numba.kernels.common import inlined, strided_kernel
from attn_numba.kernels.ptx import global_address
from attn_numba.kernels.ptx.instruction import U32, U64, Words, instruction

THREADS = 256
WORDS = {2: "u16", 4: "b32", 8: "v2.b32", 16: "v4.b32"}  # by their bytes
TILE = 64  # the side of what a block transposes
SHORTEST_TRANSPOSED = 8  # fewer rows would leave most of a tile empty
SIGN_BITS = 0x80008000  # of two float16, or of two bfloat16


class OuterAxis(NamedTuple):
    size: int
    target_stride: int
    source_stride: int


class Spacing(NamedTuple):
    """Where an array's words lie. The strides count bytes."""

    columns: Any  # words per row
    batch_stride: Any
    head_stride: Any
    row_stride: Any
    column_stride: Any


def _access(text: str, word_bytes: int) -> Callable[..., None]:
    """Make a load or a store that happens only if `wanted`. An `if` around the call would cost a branch."""
    guarded = "{ .reg .pred go; setp.ne.b32 go, $wanted, 0; @go " + text.format(WORDS[word_bytes]) + "; }"

    @instruction(guarded, word=-(-word_bytes // 4))
    def access(word: Words, place: U64, wanted: U32) -> None: ...

    return access


@inlined
def my_words(array: Array, spacing: Spacing, head: int, rows: int, row: int, column: int, down: bool) -> Any:
    """In the tile at (row, column): this thread's first address, the step to its next, and the rows or columns left.

    A warp lies along a row, and a thread steps from row to row. With `down`, it is the other way round.
    """
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    row, column = uint32(row + (x if down else y)), uint32(column + (y if down else x))
    offset = uint32(cuda.blockIdx.y) * spacing.batch_stride + head * spacing.head_stride
    offset += row * spacing.row_stride + column * spacing.column_stride
    step = uint32(cuda.blockDim.y) * (spacing.column_stride if down else spacing.row_stride)
    left = (spacing.columns - column if down else rows - row) if row < rows and column < spacing.columns else 0
    return int64(global_address(array)) + offset, step, int32(left)


def words_per_thread(word_bytes: int, transposes: bool) -> int:
    return 16 if transposes or word_bytes <= 4 else 8


@cache
def build(word_bytes: int, target_down: bool, source_down: bool, negates: bool) -> Any:
    transposes = target_down or source_down
    depth, registers = words_per_thread(word_bytes, transposes), -(-word_bytes // 4)
    load, store = (
        _access("ld.global.{} $word, [$place]", word_bytes),
        _access("st.global.{} [$place], $word", word_bytes),
    )
    tile_shape = TILE, TILE + 1  # the extra word spreads a column over the banks

    @inlined
    def transpose(words: Array) -> None:
        tile, x, y = cuda.shared.array(tile_shape, uint32), uint32(cuda.threadIdx.x), uint32(cuda.threadIdx.y)
        for i in range(depth):
            tile[y + uint32(i * (TILE // depth)), x] = words[i, 0]
        cuda.syncthreads()  # the tile is whole before anyone reads it
        for i in range(depth):
            words[i, 0] = tile[x, y + uint32(i * (TILE // depth))]

    @strided_kernel(THREADS)
    def repack_kernel(target: Array, source: Array, to: Spacing, origin: Spacing, heads: int, rows: int) -> None:
        words, apart = cuda.local.array((depth, registers), uint32), cuda.blockDim.y
        tile = uint32(cuda.blockIdx.x) // heads
        head = uint32(cuda.blockIdx.x - tile * heads)
        row, column = tile * depth * apart, cuda.blockIdx.z * cuda.blockDim.x

        place, step, left = my_words(source, origin, head, rows, row, column, source_down)
        for i in range(depth):
            for j in range(registers):
                words[i, j] = 0  # zero columns add nothing to a dot product
            load(words[i], place, int32(i * apart) < left)
            place += step
        if transposes:
            transpose(words)

        place, step, left = my_words(target, to, head, rows, row, column, target_down)
        for i in range(depth):
            for j in range(registers if negates else 0):
                words[i, j] ^= SIGN_BITS
            store(words[i], place, int32(i * apart) < left)
            place += step

    return repack_kernel


def _outer_axes(target: Array, source: Array) -> list[OuterAxis]:
    """The first three axes, shortest first. Two that run on evenly in both arrays become one, to fill the blocks."""
    axes: list[OuterAxis] = []
    for axis in map(OuterAxis, target.shape[:3], target.strides, source.strides):
        if axes and axes[-1][1:] == (axis.size * axis.target_stride, axis.size * axis.source_stride):
            axes.append(axis._replace(size=axes.pop().size * axis.size))
        elif axis.size > 1:
            axes.append(axis)
    return [OuterAxis(1, 0, 0)] * (3 - len(axes)) + sorted(axes)


def _widest_word(array: Array) -> int:
    if array.strides[3] != array.dtype.itemsize:
        return array.dtype.itemsize
    strides = [stride for size, stride in zip(array.shape[:3], array.strides, strict=False) if size > 1]
    return math.gcd(max(WORDS), address(array), array.shape[3] * array.dtype.itemsize, *strides)


def repack(device: Device, target: Array, source: Array, negates: bool = False) -> Array:
    """Fill `target` from `source`, cutting rows short or padding them with zeros."""
    item, word = target.dtype.itemsize, min(_widest_word(target), _widest_word(source))
    axes, target_down, source_down = _outer_axes(target, source), False, False
    for axis in axes:
        if axis.size >= SHORTEST_TRANSPOSED and word == item:
            target_down = abs(axis.target_stride) == item != abs(target.strides[3])
            source_down = abs(axis.source_stride) == item != abs(source.strides[3]) and not target_down
            if target_down or source_down:
                axes.append(axes.pop(axes.index(axis)))  # it is the one to call the rows
                break
    (batch, heads, rows), *strides = zip(*axes, strict=True)
    to, origin = (
        Spacing(np.int32(array.shape[3] * item // word), *map(np.int64, (*outer, array.strides[3] * word // item)))
        for array, outer in zip((target, source), strides, strict=True)
    )

    transposes = target_down or source_down
    across = TILE if transposes else min(int(to.columns), THREADS)
    block_rows = THREADS // across * words_per_thread(word, transposes)
    grid = heads * -(-rows // block_rows), batch, -(-int(to.columns) // across)
    arguments = target, source, to, origin, np.uint32(heads), np.int32(rows)
    device.launch(build(word, target_down, source_down, negates), grid, (across, THREADS // across), *arguments)
    return target


def negated(device: Device, source: Array) -> Array:
    """A copy of a 16-bit array with every sign flipped."""
    return repack(device, device.empty(source.shape, source.dtype), source, negates=True)
