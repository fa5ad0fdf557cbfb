import numpy as np
import pytest

from attn_numba.sim.ops import atomics

IN_TURN = {
    "add": lambda old, value: old + value,
    "xor": lambda old, value: old ^ value,
    "max": max,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
    "exch": lambda old, value: value,
    "cas": lambda old, expected, value: value if old == expected else old,
}


@pytest.mark.parametrize("operation", IN_TURN)
@pytest.mark.parametrize("size", [2, 40])
def test_updates_happen_as_if_the_threads_took_turns(operation, size):
    rng = np.random.default_rng(size)
    cells, index = rng.integers(4, size=size, dtype=np.uint32), rng.integers(size, size=100)
    operands = rng.integers(4, size=(2 if operation == "cas" else 1, 100), dtype=np.uint32)
    memory, found = cells.tolist(), []
    for cell, *values in zip(index, *operands.tolist(), strict=True):
        found.append(memory[cell])
        memory[cell] = IN_TURN[operation](memory[cell], *values)

    assert atomics.apply(operation, cells, index, list(operands)).tolist() == found
    assert cells.tolist() == memory
