"""Arrays laid out in every way that a copy may meet. Each is a view of a flat array, its `base`."""

import math

import numpy as np
from hypothesis import strategies as st


@st.composite
def views(draw, shape, dtype, broadcasts):
    order = draw(st.sampled_from([(0, 1, 2, 3), (0, 2, 1, 3), (0, 1, 3, 2)]) | st.permutations(range(4)))
    plain = draw(st.booleans())
    steps = [1 if plain else draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    room = [size * abs(step) + draw(st.sampled_from([0, 0, 8, 1])) for size, step in zip(shape, steps, strict=True)]
    start = draw(st.sampled_from([0, 0, 8, 4, 2, 1]))
    memory = np.random.default_rng(broadcasts).integers(1, 30_000, start + math.prod(room)).astype(dtype)
    whole = memory[start:].reshape([room[axis] for axis in order]).transpose(np.argsort(order))
    view = whole[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, shape))]
    if broadcasts and (axis := draw(st.integers(0, 15))) < 4:
        return np.broadcast_to(view[(slice(None),) * axis + (slice(1),)], shape)
    return view


@st.composite
def copies(draw):
    """A target and a source."""
    outer = draw(st.sampled_from([(1, 1, 1), (2, 3, 5), (1, 2, 70), (9, 2, 1), (2, 17, 2), (1, 1, 260)]))
    dims = draw(st.permutations(draw(st.sampled_from([(80, 128), (20, 24), (33, 40), (64, 64), (1, 32), (6, 300)]))))
    dtype = draw(st.sampled_from([np.float16, np.float32]))
    return draw(views((*outer, dims[0]), dtype, False)), draw(views((*outer, dims[1]), dtype, True))


def offset_of(view):
    return view.ctypes.data - view.base.ctypes.data


def expected_after(target, source):
    """All the memory around `target`, as a copy should leave it."""
    memory, shared = target.base.copy(), min(target.shape[3], source.shape[3])
    twin = np.ndarray(target.shape, target.dtype, memory, offset_of(target), target.strides)
    twin[...] = 0
    twin[..., :shared] = source[..., :shared]
    return memory
