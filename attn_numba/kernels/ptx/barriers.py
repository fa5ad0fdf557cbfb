"""Barriers finer than `syncthreads`: `mbarrier` (compute capability 9.0, as used here) and named barriers.

An mbarrier is 8 bytes of shared memory, given by its address. It goes through phases 0, 1, 2, ... A phase ends when
the set number of arrivals has come, and all the bytes that were announced have landed. Arriving never waits.
"""

from attn_numba.kernels.ptx.instruction import U32, instruction

MBARRIER_BYTES = 8


@instruction("mbarrier.init.shared::cta.b64 [$barrier], $arrivals;")
def mbarrier_init(barrier: U32, arrivals: U32) -> None:
    """Begin phase 0. One thread does this; `fence_async_proxy` and `syncthreads` follow before anyone uses it."""


@instruction("mbarrier.arrive.shared::cta.b64 _, [$barrier];")
def mbarrier_arrive(barrier: U32) -> None:
    """Count one arrival. Whoever waits for this phase will see what this thread has written."""


@instruction("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$barrier], $count;")
def mbarrier_arrive_expecting(barrier: U32, count: U32) -> None:
    """Announce `count` bytes of TMA copies, and count one arrival."""


@instruction(
    "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [$barrier], $parity; @!done bra again; }"
)
def mbarrier_wait(barrier: U32, parity: U32) -> None:
    """Wait for the end of the phase whose number is even (0) or odd (1). On a new barrier, 1 does not wait."""


@instruction("fence.proxy.async.shared::cta;")
def fence_async_proxy() -> None:
    """Make this thread's writes to shared memory visible to TMA and `wgmma`, which reach it by another path."""


@instruction("bar.sync $number, $threads;")
def named_barrier_wait(number: U32, threads: U32) -> None:
    """Arrive at barrier 1 to 15, and wait until `threads` threads, in whole warps, have arrived."""


@instruction("bar.arrive $number, $threads;")
def named_barrier_arrive(number: U32, threads: U32) -> None:
    """Arrive at it, and go on."""
