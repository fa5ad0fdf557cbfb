"""Budgets stop an answer that is right but misses the lesson, and leave room for other honest ones."""

import math

import numpy as np
import pytest

from attn_numba.course import EXERCISES
from tests.course.answers import rewritten, row
from tests.course.workshops import solution

pytestmark = pytest.mark.slow

HONEST = {
    "log_sum_exp": (  # one walk, adding in the logarithms
        None,
        """
        result = score(q, k, i, 0, scale)
        for j in range(1, k.shape[0]):
            s = score(q, k, i, j, scale)
            result = max(result, s) + math.log1p(math.exp(-abs(result - s)))
        out[i] = result
        """,
    ),
    "online_average": (  # a branch in place of the shrink that is usually 1
        """
        top, weights, total = scores[row, 0], float32(1), v[0]
        for j in range(1, v.size):
            s = scores[row, j]
            if s > top:
                factor = math.exp(top - s)
                top, weights, total = s, weights * factor + float32(1), total * factor + v[j]
            else:
                weights += math.exp(s - top)
                total += math.exp(s - top) * v[j]
        out[row] = total / weights
        """,
    ),
    "tile_sum": (  # half tiles, with the barrier before the load and a clamped index
        """
        for t in range((x.size + 31) // 32):
            cuda.syncthreads()
            tile[tx] = x[min(t * 32 + tx % 32, x.size - 1)]
            cuda.syncthreads()
            for j in range(32):
                if t * 32 + j < x.size:
                    total += abs(point - tile[j])
        """,
    ),
    "group_max": (  # ask each of the other seven
        """
        mine = value
        for other in range(1, 8):
            value = max(value, cuda.shfl_xor_sync(ALL_LANES, mine, other))
        """,
    ),
    "warp_dot": (  # down to lane 0, with two neighbours a lane
        """
        step = 16
        while step:
            value += cuda.shfl_down_sync(ALL_LANES, value, step)
            step //= 2
        """,
        """
        mine = float32(0)
        for first in range(2 * lane, dim, 2 * WARP):
            for d in range(first, min(first + 2, dim)):
                mine += a[row, d] * b[row, d]
        mine = warp_sum(mine)
        if lane == 0:
            out[row] = mine
        """,
    ),
    "shared_values": (  # two warps copy, in chunks of 16 bytes
        """
        for (int t = 0; t < n_k / KEYS; ++t) {
            __syncthreads();
            if (warp < 2) ((uint4*)v_tile)[threadIdx.x] = ((const uint4*)v)[t * 64 + threadIdx.x];
            __syncthreads();
            for (int h = 0; h < 2 && has_rows; ++h) {
                wmma::load_matrix_sync(v_part, &v_tile[h * 256], 16);
                wmma::load_matrix_sync(p_part, &p[first_row * n_k + t * KEYS + h * 16], n_k);
                wmma::mma_sync(sum, p_part, v_part, sum);
            }
        }
        """,
    ),
    "centre_keys": (  # the means first in the buffer, and a thread for each column throughout
        """
        float* means = (float*)buffer;
        half* tile = (half*)(means + dim);
        """,
        """
        const int d = threadIdx.x;
        if (d >= dim) return;
        means[d] = 0;
        for (int r = 0; r < rows; ++r) {
            tile[r * dim + d] = k[(first_row + r) * dim + d];
            means[d] += __half2float(tile[r * dim + d]);
        }
        for (int r = 0; r < rows; ++r) {
            out[(first_row + r) * dim + d] = __half2float(tile[r * dim + d]) - means[d] / rows;
        }
        """,
    ),
    "transpose": (  # other padding, and each warp takes four neighbouring rows of out
        "WIDTH = TILE + 3",
        """
        r = 4 * warp + i // WARPS
        if left + r < columns and top + lane < rows:
            out[left + r, top + lane] = tile[lane, r]
        """,
    ),
    "key_norms": (  # a swizzle in place of padding
        "constexpr int PADDING = 0;",
        """
        const int c = threadIdx.x % 8;
        for (int r = threadIdx.x / 8; r < rows; r += 8) tile[r][c ^ (r % 8)] = chunks[r * 8 + c];
        __syncthreads();
        if (threadIdx.x >= rows) return;
        float sum = 0;
        for (int i = 0; i < 8; ++i) sum += sum_of_squares(tile[threadIdx.x][i ^ c]);
        out[first_row + threadIdx.x] = sum;
        """,
    ),
    "quad_sums": (  # a row at a time, gathered by the quad's first lane
        """
        for half in range(2):
            mine = float32(0)
            for j in range(held.shape[0]):
                for i in range(2):
                    mine += held[j, lane, 2 * half + i]
            total = mine
            for other in range(1, 4):
                total += cuda.shfl_down_sync(ALL_LANES, mine, other)
            if lane % 4 == 0:
                out[8 * half + lane // 4] = total
        """,
    ),
    "best_score": (  # as the hints have it: the keys' blocks in the order of the queries'
        """
        b = ptx.ldmatrix(address(k_tile, lane % 16, lane // 16 * 8))
        for half in range(2):
            for i in range(4):
                scores[i] = 0
            mma(scores, a, (b[half], b[half + 2]))
            for i in range(2):
                if start + 8 * half + 2 * (lane % 4) + i < k.shape[0]:
                    upper, lower = max(upper, scores[i]), max(lower, scores[2 + i])
        """,
        None,
    ),
    "row_energy": (  # two neighbours a lane
        "d = step // 2 * 2 * WARP + 2 * lane + step % 2 if steps % 2 == 0 else step * WARP + lane",
        None,
    ),
    "register_tile": (  # only b's four in an array, and a's one at a time
        """
        for d in range(DEPTH):
            for j in range(OWN):
                b_part[j] = b_tile[d, tx + SIDE * j]
            for i in range(OWN):
                held = a_tile[ty + SIDE * i, d]
                for j in range(OWN):
                    sums[i, j] += held * b_part[j]
        """,
        None,
    ),
}

TWO_WALKS = """
    top = float32(-math.inf)
    for j in range(v.size):
        top = max(top, scores[row, j])
    weights = total = float32(0)
    for j in range(v.size):
        weight = math.exp(scores[row, j] - top)
        weights, total = weights + weight, total + weight * v[j]
    out[row] = total / weights
"""
EACH_LOADS_ALL = """
    for j in range(x.size):
        total += abs(x[j] - point)
"""
READS_ITS_ROW = """
    if has_row:
        for other in range(GROUP):
            value = max(value, x[row, other])
"""
THROUGH_SHARED = """
    terms = cuda.shared.array(128, float32)
    terms[cuda.threadIdx.x] = value
    cuda.syncwarp()
    value = float32(0)
    for other in range(WARP):
        value += terms[cuda.threadIdx.x // WARP * WARP + other]
"""
SCALAR_SCORES = """
    for (int i = threadIdx.x; i < 256; i += 32) {
        const int row = first_query + i / 16, key = first_key + i % 16;
        float dot = 0;
        for (int d = 0; d < dim; ++d) dot += __half2float(q[row * dim + d]) * __half2float(k[key * dim + d]);
        out[row * n_k + key] = scale * dot;
    }
"""
SIXTEEN_DOTS = """
    for i in range(OWN):
        for j in range(OWN):
            for d in range(DEPTH):
                sums[i, j] += a_tile[ty + SIDE * i, d] * b_tile[d, tx + SIDE * j]
"""
OWN_STRETCH = "range(lane * ((dim + 31) // 32), min(dim, (lane + 1) * ((dim + 31) // 32)))"
EAGER_QUAD = (
    "held[j, lane, 1] + float32(0) * cuda.shfl_xor_sync(ALL_LANES, upper + cuda.shfl_xor_sync(-1, lower, 2), 1)"
)
EAGER_ROWS = "for d in (1, 2): upper = max(upper, cuda.shfl_xor_sync(ALL_LANES, upper, d))\n            "

# The exercise, a right answer that misses its point, and words of the count that gives it away.
NAIVE = [
    ("log_sum_exp", solution("log_sum_exp", ("total += math", "out[i] = total; total += math")), "store sectors"),
    ("online_average", rewritten("online_average", TWO_WALKS), "load sectors"),
    ("tile_sum", rewritten("tile_sum", EACH_LOADS_ALL), "load sectors"),
    ("group_max", rewritten("group_max", READS_ITS_ROW), "shuffles"),
    ("warp_dot", rewritten("warp_dot", THROUGH_SHARED, None), "shuffles"),
    ("warp_dot", solution("warp_dot", ("range(lane, dim, WARP)", OWN_STRETCH)), "load sectors"),
    ("score_tile", rewritten("score_tile", SCALAR_SCORES), "tensor"),
    ("nearest_value", solution("nearest_value", ("THREADS = 128", "THREADS = 32")), "load sectors"),
    ("shared_values", solution("shared_values", ("v_tile + key * DIM", "v + (start + key) * DIM")), "load sectors"),
    ("centre_keys", solution("centre_keys", ("float(tile[i])", "float(k[first_row * dim + i])")), "load sectors"),
    ("transpose", solution("transpose", ("TILE + 1", "TILE + 2")), "bank conflicts"),
    ("key_norms", solution("key_norms", ("PADDING = 1", "PADDING = 0")), "bank conflicts"),
    ("key_norms", solution("key_norms", ("tile[threadIdx.x][chunk]", "chunks[threadIdx.x * 8 + chunk]")), "sectors"),
    (
        "best_score",
        solution("best_score", ("mma(scores, a, (blocks", EAGER_ROWS + "mma(scores, a, (blocks")),
        "shuffles",
    ),
    ("quad_sums", solution("quad_sums", ("held[j, lane, 1]", EAGER_QUAD)), "shuffles"),
    (
        "tile_ring",
        solution("tile_ring", ("ring[stage, lane] = ", "for _ in range(3): ring[stage, lane] = ")),
        "sectors",
    ),
    ("register_tile", rewritten("register_tile", SIXTEEN_DOTS, None), "shared load requests"),
]


@pytest.mark.parametrize("name", [row(name) for name in HONEST])
def test_another_honest_answer_is_within_budget(simulate, name):
    assert simulate(EXERCISES[name], rewritten(name, *HONEST[name])).findings == []


def test_every_exercise_with_a_limit_has_been_tried_against_it():
    limited = {
        name
        for name, exercise in EXERCISES.items()
        for case in exercise.cases(np.random.default_rng(0))
        if any(budget.at_most < math.inf for budget in case.budgets)
    }
    assert limited <= {name for name, *_ in NAIVE} | {"row_energy"}  # whose starter is its naive answer


@pytest.mark.parametrize(("name", "text", "count"), [row(*naive) for naive in NAIVE])
def test_a_right_but_naive_answer_is_over_budget(simulate, name, text, count):
    findings = simulate(EXERCISES[name], text).findings
    assert {finding.kind for finding in findings} == {"over-budget"}, findings
    assert any(count in finding.message for finding in findings), findings
