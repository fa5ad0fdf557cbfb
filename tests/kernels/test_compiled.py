"""What the compilers make of the rungs: their defining instructions are real, and they fit every GPU promised."""

import functools
import re

import numpy as np
import pytest

from attn_numba import toolchain
from attn_numba.bench import Point
from attn_numba.cards import ARCHITECTURES as SMS
from attn_numba.cards import nearest
from attn_numba.kernels import dependent_launch, numba_internals, v7_registers, v8_hopper, wmma
from attn_numba.kernels.options import Options
from attn_numba.ladder import VERSIONS
from attn_numba.problem import Problem, Tensors
from attn_numba.sim.device import Simulator
from attn_numba.sim.runtime.dry_run import DryRun, dry_run

pytestmark = [pytest.mark.slow, pytest.mark.nvcc, pytest.mark.numba_cuda]

ARCHITECTURES = [(7, 5), (8, 0), (8, 6), (8, 9), (9, 0)]


@functools.cache
def numba_ptx(version, dim, capability, dtype="float16"):
    kernels = dry_run(VERSIONS[version].launch, Point((1, 1, 1, dim), dtype=dtype).problem, nearest(capability)).kernels
    return [numba_internals.compile_ptx(kernel, args, capability) for kernel, args in kernels.items()]


def usage(ptx, capability):
    (resources,) = toolchain.resources(ptx, capability).values()
    return resources


def assert_has(ptx, *instructions):
    assert [pattern for pattern in instructions if not re.search(pattern, ptx)] == []
    assert ".f64" not in ptx


@pytest.mark.parametrize("version", ["unfused", "fused4x4", "v0", "v1", "v2"])
@pytest.mark.parametrize("capability", ARCHITECTURES)
def test_scalar_rungs_fit_at_their_widest(version, capability):
    rung = VERSIONS[version]
    for ptx in numba_ptx(version, rung.dims[-1], capability, rung.dtypes[-1]):
        resources = usage(ptx, capability)
        assert resources.shared_bytes <= 48 * 1024  # the limit of static shared memory
        assert resources.stack_bytes == 0
        assert_has(ptx)


@pytest.mark.parametrize("dim", [32, 64, 128])
def test_traits_of_the_scalar_rungs(dim):
    (v0,), (v1,), (v2,) = (numba_ptx(version, dim, (7, 5)) for version in ("v0", "v1", "v2"))
    assert_has(v0, r"ld\.global")
    assert ".shared" not in v0
    assert_has(v1, r"ld\.shared", r"bar(rier)?\.sync")
    assert "shfl" not in v1
    assert_has(v2, r"fma\.rn\.f16x2", r"shfl\.sync\.bfly", r"ld\.global\.[ub]32")
    assert not re.search(r"ld\.global\.[ub]16", v2)
    assert not any(re.search(r"^\s*call", ptx, re.MULTILINE) for ptx in (v0, v1, v2))


@pytest.mark.parametrize("version", wmma.SOURCES)
@pytest.mark.parametrize("capability", ARCHITECTURES)
def test_wmma_rungs(version, capability):
    source = wmma.SOURCES[version]
    ptx = toolchain.compile_ptx(source, capability)
    layout = "col" if version == "v6" else "row"
    assert_has(ptx, rf"wmma\.mma\.sync\.aligned\.row\.{layout}\.m16n16k16\.f32\.f32")
    assert bool(re.search(r"ld\.global(\.nc)?\.v4\.[ub]32", ptx)) == (version == "v6")

    resources = toolchain.resources(ptx, capability)
    for dim in wmma.DIMS:
        geometry = Simulator().geometry(wmma.kernel_for(source, version, dim))
        assert geometry[:2] == {"v3": (16, 32), "v4": (64, 128), "v5": (128, 256), "v6": (128, 256)}[version]
        assert (
            resources[f"{version}_{dim}"].shared_bytes + geometry.shared_bytes <= SMS[capability].shared_bytes_per_block
        )


@pytest.mark.parametrize(
    ("capability", "dtype"),
    [((8, 0), "float16"), ((8, 6), "float16"), ((8, 9), "bfloat16"), ((9, 0), "float16"), ((9, 0), "bfloat16")],
)
@pytest.mark.parametrize("dim", [64, 128])
def test_v7_does_not_spill(dim, capability, dtype):
    for tiling, ptx in zip(v7_registers.TILINGS[dim], numba_ptx("v7", dim, capability, dtype), strict=True):
        assert_has(ptx, r"mma\.sync\.aligned\.m16n8k16", r"ldmatrix.*\.trans", r"cp\.async\.cg")
        resources = usage(ptx, capability)
        assert (resources.stack_bytes, resources.spill_bytes) == (0, 0)
        assert resources.shared_bytes + tiling.shared_bytes <= SMS[capability].shared_bytes_per_block


@pytest.mark.parametrize(
    ("dim", "dtype"), [(32, "float16"), (64, "float16"), (128, "float16"), (128, "bfloat16"), (256, "float16")]
)
def test_v8_does_not_spill(dim, dtype):
    for tiling, ptx in zip(v8_hopper.tiling.TILINGS[dim], numba_ptx("v8", dim, (9, 0), dtype), strict=True):
        assert_has(ptx, r"wgmma\.mma_async", r"cp\.async\.bulk\.tensor", r"mbarrier\.try_wait")
        assert ("setmaxnreg" in ptx) == (tiling.groups > 1)  # one consumer has registers enough
        assert len(re.findall(r"\.param \.align 64 \.b8 \w+\[128\]", ptx)) == 3  # the tensor maps, by value
        resources = usage(ptx, (9, 0))
        assert (resources.stack_bytes, resources.spill_bytes) == (0, 0)
        assert resources.shared_bytes + tiling.shared_bytes <= SMS[9, 0].shared_bytes_per_block


def ranged_launches(version, dim, capability, dtype):
    device, problem = DryRun(nearest(capability)), Problem(1, 1, 1, 16, 16, dim, dtype, 0.1, True, ranged=True)
    q, k = (np.empty(shape, np.uint16) for shape in (problem.q_shape, problem.kv_shape))
    lse, bounds = np.empty(q.shape[:3], np.float32), np.empty(1, np.int32)
    VERSIONS[version].launch(device, problem, Tensors(q, k, k, q, lse, bounds, bounds))
    return [(one, numba_internals.compile_ptx(one.kernel, one.args, capability)) for one in device.launches]


@pytest.mark.parametrize(
    ("version", "dim", "capability", "dtype", "product"),
    [
        ("decode", 128, (8, 0), "bfloat16", r"mma\.sync"),
        ("v7", 72, (8, 6), "float16", r"mma\.sync"),
        ("v8", 80, (9, 0), "bfloat16", r"wgmma\.mma_async"),
    ],
)
def test_builds_with_key_ranges_do_not_spill(version, dim, capability, dtype, product):
    launches = ranged_launches(version, dim, capability, dtype)
    assert_has(launches[0][1], product, r"cp\.async")
    for launch, ptx in launches:
        resources = usage(ptx, capability)
        assert (resources.stack_bytes, resources.spill_bytes) == (0, 0)
        assert resources.shared_bytes + launch.shared_bytes <= SMS[capability].shared_bytes_per_block


@pytest.mark.parametrize(("version", "gone"), [("v7", r"vote\.sync\.any"), ("v8", r"setmaxnreg|bar(rier)?\.arrive")])
def test_a_build_without_its_options_loses_their_instructions(version, gone):
    options = Options(*(False if default is True else min(default, 2) for default in Options()))
    problem = Point((1, 1, 1, 64)).problem
    kernels = dry_run(functools.partial(VERSIONS[version].launch, options=options), problem, nearest((9, 0))).kernels
    without = numba_internals.compile_ptx(*next(iter(kernels.items())), (9, 0))
    assert len(re.findall(gone, without)) < len(re.findall(gone, numba_ptx(version, 64, (9, 0))[0]))


@pytest.mark.parametrize("capability", [(8, 9), (9, 0)])
def test_a_merge_that_starts_early_waits_before_it_touches_memory(capability):
    launch = dry_run(VERSIONS["decode"].launch, Point((1, 1, 1, 64)).problem, nearest(capability)).launches[1]
    ptx = numba_internals.compile_ptx(launch.kernel, launch.args, capability)
    waits = re.search(r"griddepcontrol\.wait|(ld|st)\.global", ptx)[0] == "griddepcontrol.wait"
    assert waits == dependent_launch.is_dependent(launch.kernel) == (capability == (9, 0))


def test_a_build_whose_debugging_notes_nvvm_fails_on_compiles():
    problem = Problem(1, 8, 1, 1, 64, 256, "float16", 0.1, False)
    first = dry_run(VERSIONS["decode"].launch, problem, nearest((9, 0))).launches[0]
    assert_has(numba_internals.compile_ptx(first.kernel, first.args, (9, 0)), r"\.loc\s", r"mma\.sync")
