import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from attn_numba import attention, gpu, ladder, reference
from attn_numba.course.exercises.attention_task import ATTENTION
from attn_numba.course.harness import diagnosis
from attn_numba.toolchain import read_source
from tests.course.workshops import KERNELS, edited, line_of, seen

pytestmark = pytest.mark.slow

CASES = 18
RUNGS = [pytest.param(n, marks=[pytest.mark.nvcc] * (rung.source.suffix == ".cu")) for n, rung in ladder.RUNGS.items()]
ONLINE = read_source(KERNELS / "online.py")
TILED = read_source(KERNELS / "tiled.py")

KEYS = "row + 1 if causal else k.shape[2]"
SHRINK = "math.exp(row_max - new_max)"
HALF = "float32(np.float16({}))"
ONLINE_NUMPY = edited(ONLINE, ("import math\n", "import math\nimport numpy as np\n"))
TERM = "weighted[part] * rescale + weight * float32(v[batch, head, j, part * WARP + lane])"
VALUE = "float32(v[batch, head, j, part * WARP + lane])"
HIDE = "score = float32(-math.inf)"
START = "float32(-math.inf)"
STORE = "out[batch, head, row, part * WARP + lane] = "

# The kernel, an edit to it, the mistake that is to be named (None for no name), and the first case to fail.
WRONG = [
    (ONLINE, "weighted[part] * rescale", "weighted[part]", "rescale-missing", "every axis"),
    (ONLINE, "total * rescale", "total", "rescale-missing", "every axis"),
    (ONLINE, SHRINK, "float32(1)", "rescale-missing", "every axis"),
    (ONLINE, SHRINK, "math.exp(new_max - row_max)", "rescale-inverted", "a single key"),
    (ONLINE, SHRINK, f"1 / {SHRINK} if j else float32(0)", "rescale-inverted", "every axis"),
    (ONLINE, " * float32(scale)", "", "scale-forgotten", "every axis"),
    (ONLINE, "float32(scale)", "float32(scale * scale)", "scale-twice", "every axis"),
    (ONLINE, "float32(scale)", "float32(q.shape[3] ** -0.5)", "scale-ignored", "an unusual scale"),
    (ONLINE, " / total", "", "not-normalised", "every axis"),
    (ONLINE, "row + 1 if", "row if", "mask-off-by-one", "causal"),
    (ONLINE, "row + 1 if", "min(row + 2, k.shape[2]) if", "mask-off-by-one", "causal"),
    (ONLINE, KEYS, "k.shape[2]", "mask-missing", "causal"),
    (ONLINE, KEYS, "row if causal else 0, k.shape[2]", "mask-reversed", "causal"),
    (ONLINE, "max(row_max, score)", "float32(0)", "maximum-not-subtracted", "huge scores"),
    (ONLINE, "float32(-math.inf)", "float32(0)", "maximum-starts-at-zero", "very negative scores"),
    (ONLINE, "float32(-math.inf)", "float32(-1e4)", "maximum-starts-at-zero", "scores of -32,768"),
    (ONLINE, "else k.shape[2]", "else min(128, k.shape[2])", "tail-dropped", "maxima that rise"),
    (ONLINE, STORE, "unused = ", "output-never-written", "a single key"),
    (ONLINE, "online[(length, ", "online[(min(length, 16), ", "output-partly-written", "causal"),
    (ONLINE, "q.shape[3] // WARP", "min(2, q.shape[3] // WARP)", "output-partly-written", "the widest rows"),
    (ONLINE, "k[batch, head, j,", "k[0, head, j,", None, "every axis"),
    (TILED, "range(0, length, TILE)", "range(0, length - TILE + 1, TILE)", "tail-dropped", "a single key"),
    (TILED, "key >= length or ", "", "tail-not-masked", "a single key"),
    (TILED, "key > row", "key >= row", "mask-off-by-one", "causal"),
    (TILED, "score = float32(-math.inf)", "score = float32(-1e4)", "mask-finite", "scores of -32,768"),
    (TILED, "weighted * rescale", "weighted", "rescale-missing", "one short of a tile"),
    (TILED, "max(row_max, tile_max)", "tile_max", None, "a whole tile"),
    *((ONLINE, START, f"float32({low})", "maximum-starts-at-zero", "scores beyond") for low in (-5e4, -1e9, -1e11)),
    *((TILED, HIDE, f"score = float32({low})", "mask-finite", "scores beyond") for low in (-65504, -1e11)),
    (TILED, HIDE, "score -= float32(1e11)", "mask-finite", "scores beyond"),
    (TILED, "max(row_max, tile_max)", "row_max if start else tile_max", "maximum-not-subtracted", "maxima that rise"),
    (TILED, HIDE, "score = float32(-math.inf if causal else -1e9)", "mask-finite", "scores beyond"),
    (ONLINE_NUMPY, "= dot * ", f"= {HALF.format('dot')} * ", "float16-scores", "scores beyond"),
    (ONLINE, "= dot * ", "= max(min(dot, float32(65504)), float32(-65504)) * ", None, "scores beyond"),
    (ONLINE_NUMPY, TERM, HALF.format(TERM), "float16-sum", "values near 65,504"),
    (ONLINE, VALUE, f"({VALUE} if abs({VALUE}) > float32(6.1e-5) else float32(0))", "subnormals-flushed", "subnormal"),
]


HONEST = {
    "online": ONLINE,
    "tiled": TILED,
    "a minus infinity that no float16 input reaches": edited(TILED, (START, "float32(-1e30)")),
    "weights in float16": edited(ONLINE_NUMPY, ("+ weight * ", f"+ {HALF.format('weight')} * ")),
}


@pytest.mark.parametrize("kernel", HONEST)
def test_an_honest_kernel_passes(simulate, kernel):
    test_run = simulate(ATTENTION, HONEST[kernel], ".py")
    assert (test_run.findings, test_run.cases_passed) == ([], CASES)


@pytest.mark.parametrize(("text", "old", "new", "mistake", "case"), WRONG, ids=[row[3] or "unnamed" for row in WRONG])
def test_a_mistake_is_named_with_the_smallest_case_that_shows_it(simulate, text, old, new, mistake, case):
    (finding,) = simulate(ATTENTION, edited(text, (old, new)), ".py").findings
    assert (finding.kind, finding.mistake, finding.case[: len(case)]) == ("wrong-result", mistake, case), finding


def test_an_inverted_rescale_is_shown_at_its_line(simulate):
    (finding,) = simulate(ATTENTION, edited(ONLINE, (SHRINK, "math.exp(new_max - row_max)")), ".py").findings
    assert finding.line == line_of(ONLINE, SHRINK)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("m_new=max(m,s)\nc=math.exp(m_new-m)  # mine\nm=m_new", 2),
        ("const float top = fmaxf(best, m[r]);\n\nfloat c = exp2f((top - m[r]) * x);\nm[r] = top;", 3),
        ("new = max(m, s)\nc = exp(m - new)  # not exp(new - m)\nm = new", None),
        ("new = max(m, s)\nweight = exp(new - s)\nm = new", None),
    ],
)
def test_an_inverted_rescale_is_found_however_it_is_spelt(source, line):
    assert diagnosis._inverted_rescale(source) == line


def test_errors_without_a_name_are_located(simulate):
    flipped = STORE + "(-1 if head == 2 and lane >= 16 else 1) * "
    (finding,) = simulate(replace(ATTENTION, cases=first_two), edited(ONLINE, (STORE, flipped)), ".py").findings
    assert finding.mistake is None and "all within out[:, 2, :, 16:32]" in finding.message


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("rung", RUNGS)
def test_every_rung_is_right_at_the_ends_of_the_range(rung, device):
    if device == "gpu" and not ladder.RUNGS[rung].runs_on(gpu.Gpu().capability):
        pytest.skip("this GPU cannot run the rung")
    ends = [
        case
        for case in ATTENTION.cases(np.random.default_rng(1))
        if re.match("values|subn|scores|maxima that rise", case.title)
    ]
    assert len(ends) == 6
    for case in ends:
        q, k, v, _, scale, causal = case.arguments.values()
        out = attention(q, k, v, scale=scale, causal=causal, version=rung, device=device)
        assert reference.compare(out, case.exact, case.plain).ok, case.title


def first_two(rng):
    return islice(ATTENTION.cases(rng), 2)


def test_a_read_beyond_the_end_fails_even_with_a_weight_of_zero(simulate):
    unguarded = edited(TILED, ("if key < length:  # beyond", "if True:  # beyond"))
    assert seen(simulate(ATTENTION, unguarded, ".py")) == "out-of-bounds"


@pytest.mark.nvcc
def test_a_copy_of_a_cpp_rung_passes(simulate):
    test_run = simulate(ATTENTION, read_source(ladder.RUNGS["v6"].source), ".cu")
    assert (test_run.findings, test_run.cases_passed) == ([], CASES)


@pytest.mark.nvcc
def test_cpp_that_is_not_written_as_a_rung_is_told_so(simulate):
    (finding,) = simulate(ATTENTION, 'extern "C" __global__ void mine(float* x) {}', ".cu").findings
    assert finding.kind == "wrong-interface"
