"""What NVIDIA's assembler or a GPU refuses does not pass here: instructions by card, barriers, counts and registers."""

import re
from pathlib import Path

import numpy as np
import pytest
from numba import cuda, float32, uint64

from attn_numba import cards, sim, toolchain
from attn_numba.device import CudaKernel
from attn_numba.kernels import ptx
from attn_numba.kernels.ptx.instruction import instruction
from attn_numba.sim.ptx import from_numba
from attn_numba.sim.report import Fault
from attn_numba.toolchain.ptxas import find_ptxas

LINES = Path(__file__).with_name("instructions.txt").read_text().splitlines()
INSTRUCTIONS = [line for line in LINES if line and not line.startswith("#")]
HEADER_LINES = 4


def module(instructions, target):
    registers = ".reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .f32 f; .reg .pred p;"
    body = "\n".join(instructions)
    return f".version 9.0\n.target {target}\n.address_size 64\n.entry kernel() {{ {registers} ret;\n{body}\n}}"


def refused_by_ptxas(capability):
    target = f"sm_{capability[0]}{capability[1]}{'a' * (capability >= (9, 0))}"
    refused = set()
    while True:  # some errors hide others
        try:
            toolchain.assemble(module(["" if i in refused else i for i in INSTRUCTIONS], target), capability)
        except toolchain.CompileError as error:
            found = {INSTRUCTIONS[int(n) - 1 - HEADER_LINES] for n in re.findall(r"line (\d+); error", str(error))}
            assert found, error
            refused |= found
        else:
            return refused


def refused_here(text, gpu):
    try:
        entry = from_numba(module([text], "sm_75").replace(" ret;", " bra start; start:"))
    except Fault as fault:
        return fault.kind == "compile-error"
    return any("has no instruction" in finding.message for finding in sim.launch(entry, 1, 1, gpu=gpu).findings)


@pytest.mark.nvcc
@pytest.mark.parametrize("gpu", ["T4", "A100", "L4", "H100", "B200", "RTX 5090"])
def test_each_card_has_the_instructions_that_ptxas_gives_it(gpu):
    if find_ptxas().version < (13, 0):
        pytest.skip("the list is of PTX 9.0")

    assert {text for text in INSTRUCTIONS if refused_here(text, gpu)} == refused_by_ptxas(cards.find(gpu).capability)


def only(report):
    (finding,) = report.findings
    return f"{finding.kind}: {finding.message}"


@cuda.jit
def meet(numbers, counts, waits):
    for step in range(numbers.shape[0]):
        warp = cuda.threadIdx.x // 32
        if waits[step, warp] == 1:
            ptx.named_barrier_wait(numbers[step, warp], counts[step, warp])
        elif waits[step, warp] == 0:
            ptx.named_barrier_arrive(numbers[step, warp], counts[step, warp])
    cuda.syncthreads()


@pytest.mark.parametrize(
    ("numbers", "counts", "waits", "words"),
    [
        (15, 128, 1, None),
        ([1, 1, 2, 2], 64, [0, 1, 1, 1], None),
        (3, 32, 1, None),
        (0, 128, 1, None),
        (16, 128, 1, "launch-limit: .* numbered 0 to 15"),
        (1, 100, 1, "launch-limit: .* whole warps"),
        (1, 0, 0, "launch-limit: .* whole warps"),
        (1, 160, 1, "deadlock: .* Only 128 have"),
        (1, 64, 1, "divergent-barrier: .* expects 64 threads, and 128 arrive"),
        (1, [128, 128, 96, 96], 1, "divergent-barrier: .* All must agree"),
        (1, 64, [[0, -1, -1, -1]] * 2, "divergent-barrier: .* counted twice"),
        (0, 64, [1, 1, -1, -1], "divergent-barrier: .* barrier 0 too"),
    ],
)
def test_barrier_numbers_and_counts(numbers, counts, waits, words):
    arrays = [np.array(each, np.int32) for each in np.broadcast_arrays(numbers, counts, waits, [[0] * 4])[:3]]

    report = sim.launch(meet, 2, 128, *arrays)

    assert re.match(words, only(report)) if words else not report.findings


def test_a_barrier_with_no_count_does_not_wait_for_warps_that_have_finished():
    @instruction("bar.sync 1;")
    def everyone() -> None: ...

    @cuda.jit
    def kernel():
        if cuda.threadIdx.x < 64:
            everyone()

    assert not sim.launch(kernel, 2, 96).findings


@pytest.mark.parametrize(
    ("arrivals", "announced", "ok"), [(1, 0, True), (0, 0, False), (2**20, 0, False), (1, 2**20, False)]
)
def test_an_mbarrier_holds_twenty_bits(arrivals, announced, ok):
    @cuda.jit
    def kernel():
        barrier = ptx.shared_address(cuda.shared.array(1, uint64))
        ptx.mbarrier_init(barrier, arrivals)
        ptx.mbarrier_arrive_expecting(barrier, announced)

    assert [finding.kind for finding in sim.launch(kernel, 1, 1).findings] == ["launch-limit"] * (not ok)


@pytest.mark.parametrize(
    ("kept", "claimed", "releasing", "words"),
    [
        (40, 232, 128, None),
        (24, 240, 128, None),
        (40, 240, 128, "deadlock: .* 2,048 short"),
        (40, 232, 0, "deadlock: .* starts with 168"),
        (40, 232, 32, "deadlock: .* short"),
        (40, 230, 128, "compile-error: .* multiple of 8"),
    ],
)
def test_warpgroups_claim_only_the_registers_that_others_release(kept, claimed, releasing, words):
    release, claim = ptx.release_registers(kept), ptx.claim_registers(claimed)

    @cuda.jit
    def kernel():
        if cuda.threadIdx.x >= 128:
            claim()
        elif cuda.threadIdx.x < releasing:
            release()
        ptx.named_barrier_wait(1, 384)

    kernel.targetoptions["launch_bounds"] = 384  # plain Numba's decorator does not take it
    report = sim.launch(kernel, 2, 384)

    assert re.match(words, only(report)) if words else not report.findings


@pytest.mark.parametrize(
    ("shift", "size", "kind"), [(0, 8, None), (4, 0, None), (4, 8, "misaligned"), (0, 20, "out-of-bounds")]
)
def test_a_short_copy_is_held_to_the_rules_of_a_whole_one(shift, size, kind):
    @cuda.jit
    def kernel(x):
        ptx.cp_async(
            ptx.shared_address(cuda.shared.array(4, float32, alignment=16)), ptx.global_address(x) + shift, size
        )

    assert [finding.kind for finding in sim.launch(kernel, 1, 1, np.zeros(8)).findings] == [kind] * bool(kind)


def hungry(**options):
    @cuda.jit(**options)
    def kernel(x, rounds):
        kept = cuda.local.array(100, float32)
        for i in range(100):
            kept[i] = x[i]
        for _ in range(rounds):
            for i in range(100):
                kept[i] = kept[i] * kept[(i + 7) % 100]
        for i in range(100):
            x[100 + cuda.threadIdx.x] += kept[i]

    return kernel


@pytest.mark.numba_cuda
@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("options", "threads", "ok"),
    [({}, 384, True), ({}, 1024, False), ({"launch_bounds": 1024}, 1024, True), ({"max_registers": 64}, 1024, True)],
)
def test_a_block_has_only_so_many_registers(options, threads, ok):
    report = sim.launch(hungry(**options), 1, threads, np.ones(1200, np.float32), 1)

    assert not report.findings if ok else re.match(r"launch-limit: .* takes 1\d\d registers .* not 1,024", only(report))


@pytest.mark.gpu
@pytest.mark.parametrize("threads", [384, 512, 544, 640, 1024])
def test_the_gpu_refuses_the_same_blocks(threads):
    x, gpu = np.ones(1200, np.float32), cards.nearest(tuple(cuda.get_current_device().compute_capability))
    try:
        hungry()[1, threads](cuda.to_device(x), 1)
        launched = True
    except Exception as error:
        assert "OUT_OF_RESOURCES" in str(error)
        launched = False

    assert sim.launch(hungry(), 1, threads, x, 1, gpu=gpu.name).ok == launched


@pytest.mark.nvcc
def test_inline_ptx_must_assemble(tmp_path):
    source = tmp_path / "typo.cu"
    source.write_text('__global__ void typo(float* x) { asm("add.s32 %0, %0, 1.5;" : "+f"(*x)); }')

    with pytest.raises(toolchain.CompileError, match="add"):
        sim.launch(CudaKernel(source, "typo"), 1, 1, np.zeros(1, np.float32))
