import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import cuda, float32
from numba.cuda import device_array, get_current_device, gpus, jit, to_device
from numba.cuda.api import current_context

from attn_numba import cards, gpu
from attn_numba.sim.device import KernelFault
from attn_numba.sim.intercept import intercepted

pytestmark = pytest.mark.filterwarnings("ignore:Grid size", "ignore:Host array")


def new_kernel():
    @cuda.jit
    def reverse(x):
        tile = cuda.shared.array(4096, float32)
        tile[cuda.threadIdx.x] = x[cuda.threadIdx.x]
        cuda.syncthreads()
        x[cuda.threadIdx.x] = tile[x.size - 1 - cuda.threadIdx.x]

    return reverse


@pytest.mark.parametrize("card", cards.CARDS.values(), ids=cards.CARDS)
def test_every_way_of_asking_describes_the_chosen_card(card):
    with intercepted(gpu=card.name):
        devices = get_current_device(), current_context().device, gpus[0], gpus.current, cuda.select_device(0)
        for device in (*devices, *cuda.list_devices()):
            assert card.name in device.name
            assert (device.id, device.compute_capability) == (0, card.capability)
            assert card.multiprocessors == device.MULTIPROCESSOR_COUNT
        assert len(cuda.gpus) == 1


def test_a_t4_by_its_data_sheet(capsys):
    with intercepted(gpu="T4"), cuda.gpus[0]:
        device = cuda.get_current_device()
        assert (device.MAX_THREADS_PER_MULTIPROCESSOR, device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) == (1024, 65536)
        assert round(2 * device.MEMORY_CLOCK_RATE * device.GLOBAL_MEMORY_BUS_WIDTH / 8e6) == 320  # GB/s
        assert cuda.is_float16_supported()
        assert not cuda.is_bfloat16_supported()
        assert cuda.detect()
        assert "T4 (simulated)" in capsys.readouterr().out
        cuda.close()


@pytest.mark.gpu
def test_a_real_card_agrees():
    device = cuda.get_current_device()
    model = {"NVIDIA H100 80GB HBM3": "H100", "NVIDIA H200": "H200", "Tesla T4": "T4", "NVIDIA L4": "L4"}
    if device.name not in model:
        pytest.skip(f"the table does not describe the {device.name}")
    expected = cards.attributes(cards.find(model[device.name]))
    assert {name: getattr(device, name) for name in expected} == expected


def test_free_memory_follows_the_arrays(simulator):
    free, total = cuda.current_context().get_memory_info()
    x = cuda.device_array(1000, np.float32)[:10]
    assert (free - 4000, 80 << 30) == cuda.current_context().get_memory_info()
    del x
    assert cuda.current_context().get_memory_info() == (free, total)


def test_is_available_still_means_a_real_gpu(simulator):
    assert cuda.is_available() == gpu.is_available()


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.numba_cuda
def test_a_kernel_knows_its_signatures_and_what_it_uses(either):
    kernel = new_kernel()
    kernel[1, 4](np.zeros(4, np.float32))
    (types,) = kernel.signatures
    assert types == (float32[::1],)
    assert kernel.get_shared_mem_per_block() == {types: 16384}
    assert (kernel.get_local_mem_per_thread(), kernel.get_max_threads_per_block()) == ({types: 0}, {types: 1024})
    assert 8 <= kernel.get_regs_per_thread()[types] <= 32

    context, function = cuda.current_context(), kernel.overloads[types]._codelibrary.get_cufunc()
    room = context.device.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
    expected = room // (16384 + context.device.RESERVED_SHARED_MEMORY_PER_BLOCK)
    assert context.get_active_blocks_per_multiprocessor(function, 32, 0) == expected


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("new_kernel().inspect_asm()", "inspect_asm"),
        ("new_kernel().inspect_types()", "inspect_types"),
        ("new_kernel().compile('void(float32[:])')", "kernel.compile"),
        ("cuda.jit(link=['more.cu'])(new_kernel().py_func)[1, 1](np.ones(1))", "link="),
        ("cuda.device_array(1).get_ipc_handle()", "get_ipc_handle"),
        ("cuda.open_ipc_array(b'', 1, float)", "open_ipc_array"),
        ("cuda.select_device(1)", "GPU number 1"),
        ("cuda.get_current_device().PCI_BUS_ID", "PCI_BUS_ID"),
        ("cuda.current_context().memalloc(8)", "memalloc"),
        ("cuda.event().elapsed_time(cuda.event())", "elapsed_time"),
        *[("cuda.cudadrv.driver.get_version()", "cuDriverGetVersion")] * (not gpu.is_available()),
    ],
)
def test_what_has_no_model_is_unsupported_by_name_at_the_callers_line(simulator, statement, name):
    with pytest.raises(KernelFault, match=name) as raised:
        exec(compile(f"\n{statement}", "mine.py", "exec"))
    assert [(one.kind, one.file, one.line) for one in raised.value.report.findings] == [("unsupported", "mine.py", 2)]


def test_names_imported_beforehand_follow_and_go_back():
    code = to_device.__code__
    with intercepted() as simulator:

        @jit("void(float64[:], float64[:])")
        def copy(out, x):
            out[0] = x[0]

        copy[1, 1](out := device_array(1), to_device(np.ones(1)))
    assert (out[0], len(simulator.reports)) == (1, 1)
    assert to_device.__code__ is code


@pytest.mark.slow
def test_with_numbas_own_simulator_switched_on(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import numpy as np\n"
        "from numba import cuda\n"
        "from attn_numba import sim\n"
        "from attn_numba.kernels import ptx\n"
        "sim.install()\n"
        "@cuda.jit('void(float64[:])')\n"
        "def width(x):\n"
        "    x[0] = cuda.blockDim.x\n"
        "ptx.allow_shared_memory(width, 60_000)\n"
        "width[1, 1, cuda.stream(), 60_000](x := cuda.to_device(np.zeros(1)))\n"
        "assert (x.copy_to_host()[0], cuda.get_current_device().WARP_SIZE) == (1, 32)\n"
    )
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": str(Path(__file__).parents[3])}
    subprocess.run([sys.executable, script], check=True, env=environment)
