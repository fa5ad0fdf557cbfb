"""Fences, atomics and flags: the right ways to hand data over pass, and each way to get one wrong is a race."""

from collections import defaultdict

import numpy as np
import pytest
from numba import cuda, int32

from attn_numba import sim
from attn_numba.device import CudaKernel


def races(report):
    assert {finding.kind for finding in report.findings} <= {"race"}, report.findings
    return " ".join(finding.message for finding in report.findings)


def last_block(fault):
    @cuda.jit
    def kernel(parts, tickets, total):
        last = cuda.shared.array(1, int32)
        me = cuda.threadIdx.x
        if fault == "early fence":
            cuda.threadfence()
        parts[cuda.grid(1)] = 1
        if fault == "block fence":
            cuda.threadfence_block()
        elif fault not in ("no fence", "early fence", "one fence"):
            cuda.threadfence()
        if fault != "no barrier":
            cuda.syncthreads()
        if me == 0:
            if fault == "one fence":
                cuda.threadfence()
            if fault == "ticket ignored":
                cuda.atomic.add(tickets, 0, 1)
                last[0] = cuda.blockIdx.x == cuda.gridDim.x - 1
            elif fault == "other counter":
                cuda.atomic.add(tickets, 0, 1)
                last[0] = cuda.atomic.add(tickets, 1 + cuda.blockIdx.x, 1) + cuda.blockIdx.x == cuda.gridDim.x - 1
            else:
                last[0] = cuda.atomic.add(tickets, 0, 1) == cuda.gridDim.x - (2 if fault == "too soon" else 1)
        cuda.syncthreads()
        if last[0]:
            for i in range(me, parts.size, cuda.blockDim.x):
                cuda.atomic.add(total, 0, parts[i])
            if me == 1:
                tickets[0] = 0

    return kernel


@pytest.mark.parametrize(("blocks", "threads"), [(3, 64), (80, 256)])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("none", ""),
        ("one fence", ""),
        ("no fence", "put a threadfence"),
        ("early fence", "put a threadfence"),
        ("block fence", "scope of a block"),
        ("no barrier", "with a syncthreads between"),
        ("ticket ignored", "has seen that one"),
        ("other counter", "has seen that one"),
        ("too soon", "has seen that one"),
    ],
)
def test_the_last_block_finishes_the_job(fault, words, blocks, threads):
    tickets, total = np.zeros(blocks + 1, np.int32), np.zeros(1, np.int32)

    found = races(sim.launch(last_block(fault), blocks, threads, np.zeros(blocks * threads, np.int32), tickets, total))

    assert words in found and bool(found) == bool(words)
    assert words or (total[0], tickets[0]) == (blocks * threads, 0)


@cuda.jit
def locked(locks, total, own_lock, fences):
    if cuda.threadIdx.x % 24 == 0:
        lock = cuda.blockIdx.x % 2 if own_lock else 0
        while cuda.atomic.cas(locks, lock, 0, 1) != 0:
            pass
        total[0] += 1
        if fences:
            cuda.threadfence()
        cuda.atomic.exch(locks, lock, 0)


@pytest.mark.parametrize(
    ("own_lock", "fences", "right"), [(False, True, True), (True, True, False), (False, False, False)]
)
def test_a_lock_needs_a_fence_and_must_be_the_same_for_all(own_lock, fences, right):
    total = np.zeros(1, np.int32)

    found = races(sim.launch(locked, 20, 64, np.zeros(2, np.int32), total, own_lock, fences))

    assert (not found and total[0] == 60) if right else found
    assert fences or "put a threadfence" in found


def test_what_was_handed_over_can_be_handed_on():
    @cuda.jit
    def scan(ready, sums):
        block = cuda.blockIdx.x
        while block and not cuda.atomic.add(ready, block - 1, 0):
            pass
        sums[block] = sums[0] + 1 if block else 1
        cuda.threadfence()
        cuda.atomic.exch(ready, block, 1)

    sums = np.zeros(9, np.int32)

    assert not races(sim.launch(scan, 9, 1, np.zeros(9, np.int32), sums))
    assert sums.tolist() == [1] + [2] * 8


@pytest.mark.parametrize("blocks", [1, 40])
@pytest.mark.parametrize("reads_the_result", [False, True])
def test_a_compare_and_swap_loop_may_begin_with_a_plain_read(blocks, reads_the_result):
    @cuda.jit
    def kernel(total, out):
        if cuda.threadIdx.x % 256 == 0:
            guess = total[0]
            while True:
                found = cuda.atomic.cas(total, 0, guess, guess + 1)
                if found == guess:
                    break
                guess = found
            if reads_the_result:
                out[cuda.grid(1)] = total[0]

    total = np.zeros(1, np.int32)

    assert bool(races(sim.launch(kernel, blocks, 1024, total, np.zeros(blocks * 1024, np.int32)))) == reads_the_result
    assert total[0] == 4 * blocks


def test_a_block_fence_is_enough_within_a_block():
    @cuda.jit
    def kernel(flag, box, out):
        if cuda.threadIdx.x == 0:
            box[0] = 7
            cuda.threadfence_block()
            cuda.atomic.exch(flag, 0, 1)
        elif cuda.threadIdx.x == 32:
            while not cuda.atomic.add(flag, 0, 0):
                pass
            out[0] = box[0]

    assert not races(sim.launch(kernel, 1, 64, *np.zeros((3, 1), np.int32)))


WRITE, FENCE, BLOCK_FENCE, SIGNAL, LOOK, BARRIER = range(6)


@cuda.jit
def perform(script, data, flags):
    for step in range(len(script)):
        action, block, warp, flag = script[step]
        if cuda.blockIdx.x == block and action == BARRIER:
            cuda.syncthreads()
        elif cuda.blockIdx.x == block and cuda.threadIdx.x == 32 * warp:
            if action == WRITE:
                data[0] = step
            elif action == FENCE:
                cuda.threadfence()
            elif action == BLOCK_FENCE:
                cuda.threadfence_block()
            elif action == SIGNAL:
                cuda.atomic.add(flags, flag, 1)
            else:
                data[1 + step] = cuda.atomic.add(flags, flag, 1)
        data[20 + cuda.grid(1)] = step  # so that no two steps have the same time


def has_race(script):
    """By sets of steps: what each thread knows of, what it has fenced, and what each flag carries to whom."""
    known, fenced, carried, writes = (defaultdict(set) for _ in range(4))
    for step, (action, block, warp, flag) in enumerate(script.tolist()):
        me = block, warp
        if action == WRITE:
            if not writes[0] <= known[me]:
                return True
            writes[0].add(step)
            known[me].add(step)
        elif action == BARRIER:
            for table, *reach in ((known,), (fenced, "all"), (fenced, block)):
                for each in range(2):
                    table[block, each, *reach] = table[block, 0, *reach] | table[block, 1, *reach]
        elif action in (FENCE, BLOCK_FENCE):
            for reach in (block, "all")[: 1 + (action == FENCE)]:
                fenced[*me, reach] |= known[me]
        else:
            for reach in (block, "all"):
                known[me] |= carried[flag, reach] if action == LOOK else set()
                carried[flag, reach] |= fenced[*me, reach]
    return False


def test_a_hand_over_is_a_race_exactly_when_no_chain_of_fences_flags_and_barriers_orders_it():
    rng, outcomes = np.random.default_rng(3), []
    for _ in range(150):
        script = np.stack([rng.choice(6, 18, p=[0, 0.25, 0.1, 0.1, 0.45, 0.1]), *rng.integers(2, size=(3, 18))], axis=1)
        script[:, 1] = rng.integers(3, size=18)
        script[[0, -1], 0] = WRITE

        report = sim.launch(perform, 3, 64, script, np.zeros(220, np.int32), np.zeros(2, np.int32))

        outcomes.append(has_race(script))
        assert bool(races(report)) == outcomes[-1], script
    assert 30 < sum(outcomes) < 120


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("atomicAdd(flag, 1);", ""),
        ("atomicAdd_block(flag + blockIdx.x, 1); atomicAdd_block(flag + blockIdx.x, 1);", ""),
        ("atomicAdd_block(flag, 1);", "scope of a block"),
        ("x[4 + blockIdx.x] = atomicAdd_block(flag, 1);", "scope of a block"),
        ("if (blockIdx.x) atomicAdd(flag, 1); else atomicAdd_block(flag, 1);", "scope of a block"),
        ("if (atomicInc((unsigned*)flag, 9) == 1) *flag = 0;", ""),
        ("if (atomicInc((unsigned*)flag, 9) == 0) *flag = 0;", "Blocks run in any order"),
        ("atomicAdd(flag, 1); if (blockIdx.x == 1) *flag = 0;", "Blocks run in any order"),
        ("if (blockIdx.x) { *x = 5; __threadfence(); *V = 1; } else { while (!*V); __threadfence(); x[1] = *x; }", ""),
        ("if (blockIdx.x) { *x = 5; __threadfence(); atomicAdd(flag, 1); } else { while (!*V); x[1] = *X; }", ""),
        ("if (blockIdx.x) { *X = 5; *V = 1; } else { while (!*V); x[1] = *X; }", "In global memory"),
        ("if (blockIdx.x) { *X = 5; __threadfence_block(); *V = 1; } else { while (!*V); x[1] = *X; }", "scope"),
        ("if (blockIdx.x) { *x = 5; RELEASE(gpu); } else { while (!acquire(flag)); x[1] = *x; }", ""),
        ("if (blockIdx.x) { *x = 5; RELEASE(cta); } else { while (!acquire(flag)); x[1] = *x; }", "scope"),
    ],
)
def test_scopes_and_flags_in_cpp(body, words, tmp_path):
    source = tmp_path / "flags.cu"
    source.write_text(
        f"""
        #define V ((volatile int*)flag)
        #define X ((volatile int*)x)
        #define RELEASE(scope) asm volatile("st.release." #scope ".u32 [%0], 1;" :: "l"(flag) : "memory")
        __device__ int acquire(int* flag) {{
            int seen;
            asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
            return seen;
        }}
        extern "C" __global__ void kernel(int* flag, int* x) {{ {body} }}
        """
    )

    found = races(sim.launch(CudaKernel(source, "kernel"), 2, 1, np.zeros(2, np.int32), np.zeros(8, np.int32)))

    assert words in found and bool(found) == bool(words)


def test_threads_that_spin_on_a_lock_step_aside_at_once():
    @cuda.jit
    def count(lock, total):
        while cuda.atomic.cas(lock, 0, 0, 1):
            pass
        cuda.threadfence()
        total[0] += 1
        cuda.threadfence()
        cuda.atomic.exch(lock, 0, 0)

    total, threads = np.zeros(1, np.int32), 64
    report = sim.launch(count, 4, threads // 4, np.zeros(1, np.int32), total)

    assert report.ok
    assert total[0] == threads
    assert report.counters.atomics < 3 * threads**2
