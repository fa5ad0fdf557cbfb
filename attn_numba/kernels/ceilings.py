"""Kernels that do nothing but arithmetic, as fast as the card can: the roofline's ceilings.

Each `launch_*` returns the number of floating-point operations that it has started.
"""

from numba import cuda, float32, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import ZERO, constant, kernel

THREADS = 256
TURNS = 4096  # an argument of the kernels: given a constant, the compiler would try to unroll them all
CHAINS = 16  # independent sums in each thread, so that no instruction waits for the one before
_BLOCKS_PER_MULTIPROCESSOR = 8
_STEP = constant(0.999)
_OPERAND = 0x2E66_AE66  # the float16 numbers 0.1 and -0.1
_N = 256  # columns of the widest wgmma
_TOTAL_SHAPE, _B_WORDS = (_N // 8, 2, 2), 16 * _N // 2

_mma, _wgmma, _pin = ptx.mma("float16"), ptx.wgmma_registers(_N, "float16"), ptx.pin(_N // 2)


@kernel
def fma_kernel(sink: Array, turns: int) -> None:
    values = cuda.local.array(CHAINS, float32)
    for i in range(CHAINS):
        values[i] = cuda.threadIdx.x + i
    turn = 0
    while turn < turns:  # a range() would spend a third of the instructions on counting
        turn += 1
        for i in range(CHAINS):
            values[i] = ptx.fma(values[i], _STEP, _STEP)
    total = ZERO
    for i in range(CHAINS):
        total += values[i]
    sink[cuda.grid(1)] = total  # or the compiler would drop the work


@kernel
def mma_kernel(sink: Array, turns: int) -> None:
    totals, word = cuda.local.array((CHAINS, 4), float32), uint32(_OPERAND)
    for i in range(CHAINS):
        for j in range(4):
            totals[i, j] = i + j
    turn = 0
    while turn < turns:
        turn += 1
        for i in range(CHAINS):
            _mma(totals[i], (word, word, word, word), (word, word))
    total = ZERO
    for i in range(CHAINS):
        total += totals[i, 0]
    sink[cuda.grid(1)] = total


@kernel
def wgmma_kernel(sink: Array, turns: int) -> None:
    tile = cuda.shared.array(_B_WORDS, uint32, alignment=1024)
    total, word = cuda.local.array(_TOTAL_SHAPE, float32), uint32(_OPERAND)
    for i in range(cuda.threadIdx.x, _B_WORDS, THREADS):
        tile[i] = word
    ptx.fence_async_proxy()
    cuda.syncthreads()  # B is whole before the tensor cores read it
    fragments.clear(total)
    b = ptx.matrix_descriptor(ptx.shared_address(tile), 128, 16 * 128)
    for _ in range(turns // CHAINS):
        _pin(total)
        ptx.wgmma_fence()
        for _ in range(CHAINS):
            _wgmma(total, (word, word, word, word), b, True)
        ptx.wgmma_commit()
        ptx.wgmma_wait_all()
        _pin(total)
    sink[cuda.grid(1)] = total[0, 0, 0]


def _launch(device: Device, which: object) -> int:
    """Returns the number of threads."""
    blocks = device.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR
    device.launch(which, blocks, THREADS, device.empty((blocks * THREADS,), "float32"), TURNS)
    return blocks * THREADS


def launch_fma(device: Device) -> int:
    return _launch(device, fma_kernel) * TURNS * CHAINS * 2


def launch_mma(device: Device) -> int:
    return _launch(device, mma_kernel) // 32 * TURNS * CHAINS * (2 * 16 * 8 * 16)


def launch_wgmma(device: Device) -> int:
    return _launch(device, wgmma_kernel) // ptx.WARPGROUP * TURNS * (2 * 64 * _N * 16)
