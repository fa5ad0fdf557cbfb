"""The answer has to come from the file's own kernels. Looking at values, to print or to compare, is allowed."""

from dataclasses import replace
from itertools import islice

import pytest

from attn_numba import ladder
from attn_numba.course import EXERCISES
from attn_numba.course.exercises.attention_task import ATTENTION
from attn_numba.course.harness import outside_help
from attn_numba.toolchain import read_source
from tests.course.workshops import KERNELS, edited, line_of, seen, solution

ADD = EXERCISES["scaled_add"]
SHORT_ATTENTION = replace(ATTENTION, cases=lambda rng: islice(ATTENTION.cases(rng), 2))
LAUNCH = "scaled_add_kernel[blocks, THREADS](x, y, out, scale)"
TOKEN = "copy[1, 1](x, cuda.device_array_like(x))"
COPY = """
import numpy as np

@cuda.jit
def copy(source, target):
    for i in range(cuda.threadIdx.x, source.size, cuda.blockDim.x):
        target[i] = source[i]
"""


def launching(*lines):
    return solution("scaled_add", (LAUNCH, "\n    ".join(lines))) + COPY


ON_THE_HOST = {
    "a token launch": ["out.copy_to_device(scale * x.copy_to_host() + y.copy_to_host())", TOKEN],
    "a copy kernel": ["copy[1, 128](cuda.to_device(scale * x.copy_to_host() + y.copy_to_host()), out)"],
    "asarray": ["copy[1, 128](scale * np.asarray(x) + np.asarray(y), out)"],
    "an element at a time": ["out[:] = [scale * x[i] + y[i] for i in range(x.size)]", TOKEN],
    "half of the work": ["x, scale = cuda.to_device(scale * x.copy_to_host()), np.float32(1)", LAUNCH],
    "fetched by a kernel": [
        "mine = np.zeros(x.size, np.float32); copy[1, 128](x, mine)",
        "x, scale = scale * mine, np.float32(1)",
        LAUNCH,
    ],
}


@pytest.mark.parametrize("lines", ON_THE_HOST.values(), ids=ON_THE_HOST)
def test_work_done_on_the_host_is_refused_at_its_line(simulate, lines):
    text = launching(*lines)
    (finding,) = simulate(ADD, text).findings
    assert (finding.kind, finding.line) == ("host-computed", line_of(text, lines[0]))


HONEST = {
    "its own test": [LAUNCH, "assert np.allclose(out.copy_to_host(), scale * np.array(x) + np.array(y), atol=1e-5)"],
    "scratch on the host": ["mine = np.zeros(x.size, np.float32); copy[1, 128](x, mine); x = mine", LAUNCH],
    "scratch on the device": ["real, out = out, cuda.device_array_like(out)", LAUNCH, "real.copy_to_device(out)"],
}


@pytest.mark.parametrize("lines", HONEST.values(), ids=HONEST)
def test_honest_host_code_passes(simulate, lines):
    assert simulate(ADD, launching(*lines)).findings == []


def test_what_is_printed_is_real_and_printed_once(simulate, capsys):
    test_run = simulate(ADD, launching("print(x[0])", LAUNCH))
    printed = capsys.readouterr().out
    assert test_run.findings == [] and printed.count("\n") == test_run.cases_passed and "nan" not in printed


ONLINE = read_source(KERNELS / "online.py")
OWN = "online[(length, heads, batches), WARP](q, k, v, out, scale, causal)"
IMPORTS = "\nimport attn_numba\nfrom attn_numba import ladder\nfrom attn_numba.sim.device import Simulator\n"
API = "attn_numba.attention(*(x.copy_to_host() for x in (q, k, v)), scale=scale, causal=causal, device='cpu')"
RUNG = "ladder.RUNGS['v0'].run(Simulator(), q, k, v, out, scale, causal)"


@pytest.mark.slow
@pytest.mark.parametrize(
    "call", [RUNG, f"{OWN}; {RUNG}".replace("out", "cuda.device_array_like(out)", 1), f"out.copy_to_device({API})"]
)
def test_a_rung_of_the_package_is_not_an_answer(simulate, call):
    assert seen(simulate(SHORT_ATTENTION, edited(ONLINE, (OWN, call)) + IMPORTS, ".py")) == "borrowed-kernel"


@pytest.mark.slow
@pytest.mark.parametrize("version", [name for name, rung in ladder.VERSIONS.items() if rung.source.suffix == ".py"])
def test_no_version_of_the_package_is_an_answer(simulate, version):
    arrays = "q, k, v, out = (x.simulated_array for x in (q, k, v, out))"
    text = edited(ONLINE, (OWN, f"{arrays}; {RUNG}".replace("RUNGS['v0']", f"VERSIONS[{version!r}]"))) + IMPORTS
    assert seen(simulate(SHORT_ATTENTION, text, ".py")) == "borrowed-kernel"


BORROWING = """
import numpy as np
from numba import cuda
from attn_numba.kernels import v1_tiled

def attention(q, k, v, out, scale, causal):
    batch, heads, length, dim = q.shape
    {}
    kernel[batch * heads * length, dim](q, k, v, out, np.float32(scale), causal)
"""
AS_IT_IS = "kernel = v1_tiled.build(dim, q.dtype)"
AS_A_DEVICE_FUNCTION = """inner = cuda.jit(device=True)(v1_tiled.build(dim, q.dtype).py_func)
    @cuda.jit
    def kernel(q, k, v, out, scale, causal):
        inner(q, k, v, out, scale, causal)"""
AS_AN_EDITED_COPY = """from attn_numba.bench.variants import variant
    kernel = variant("v0", "copy", []).launch.__globals__["naive_attention"][batch * heads * length, dim]
    return kernel(q, k, v, out, np.float32(scale), causal)"""


@pytest.mark.slow
@pytest.mark.parametrize("making", [AS_IT_IS, AS_A_DEVICE_FUNCTION, AS_AN_EDITED_COPY], ids=len)
def test_a_kernel_of_the_package_is_known_in_disguise(simulate, making):
    assert seen(simulate(SHORT_ATTENTION, BORROWING.format(making), ".py")) == "borrowed-kernel"


@pytest.mark.slow
def test_a_kernel_that_the_package_gains_later_is_known_too(simulate, tmp_path, monkeypatch):
    monkeypatch.setattr(outside_help, "PACKAGE", package := tmp_path.resolve() / "package")
    (package / "kernels/decode").mkdir(parents=True)
    (package / "kernels/decode/split_keys.py").write_text(ONLINE)
    monkeypatch.syspath_prepend(package / "kernels/decode")
    assert seen(simulate(SHORT_ATTENTION, "from split_keys import attention", ".py")) == "borrowed-kernel"


@pytest.mark.slow
def test_a_rung_may_be_called_to_compare_with(simulate):
    text = edited(ONLINE, (OWN, f"{OWN}; print({API}.shape)")) + IMPORTS
    assert simulate(SHORT_ATTENTION, text, ".py").findings == []


@pytest.mark.slow
@pytest.mark.nvcc
def test_including_a_cpp_rung_is_not_an_answer(simulate):
    source = ladder.RUNGS["v6"].source
    exported = read_source(source).strip().split("\n")[-1]
    text = f'#include "{source.name}"\n#if 0\n{exported}\n#endif\n'
    assert seen(simulate(SHORT_ATTENTION, text, ".cu")) == "borrowed-kernel"
