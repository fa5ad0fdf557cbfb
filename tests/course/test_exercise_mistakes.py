"""Wrong answers, each a small edit of a solution, and the reason for which each has to fail."""

import pytest

from attn_numba.course import EXERCISES
from tests.course.answers import row
from tests.course.workshops import SECOND_BARRIER, solution

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]  # wrong answers overflow

USE_STAGE = "        for j in range(min(TILE, length - t * TILE)):\n            total += abs(ring[stage, j] - point)\n"
HAND_BACK = "        ptx.mbarrier_arrive(barrier(empty, stage))"
TAKE = "            out[row, tx] = box[CONSUMERS - 1 - tx]\n"
SAY_FREE = "            ptx.mbarrier_arrive(free)"
SAY_FULL = "        ptx.mbarrier_arrive(barrier(full"
ADD_SECOND = "second += ptx.half2_high(pair)"
ROUND_BOTH = "; both = ptx.half2_pack(first, second); first, second = ptx.half2_low(both), ptx.half2_high(both)"

# The exercise, the text to replace, its replacement, and the mistake's name or else the kind of finding.
MISTAKES = [
    ("scaled_add", "if i < out.size:", "if True:", "out-of-bounds"),
    ("scaled_add", "(out.size + THREADS - 1) // THREADS", "max(1, out.size // THREADS)", "output-partly-written"),
    ("scaled_add", "cuda.blockIdx.x * cuda.blockDim.x + ", "", "output-partly-written"),
    ("scaled_add", "= scale * x[i]", "= x[i]", "scale-forgotten"),
    ("scaled_add", "out[i] = scale * x[i] + y[i]\n", "y[i] += scale * x[i]; out[i] = y[i]\n", "input-changed"),
    ("differences", "x[i + 1] - x[i]", "x[i] - x[i + 1]", "sign-flipped"),
    ("outer_product", "a[row] * b[column]", "a[column] * b[row]", "transposed"),
    ("outer_product", "i // b.size", "i // a.size", "out-of-bounds"),
    ("causal_weights", "scale * (q @ k.T)", "q @ k.T", "scale-forgotten"),
    ("causal_weights", "np.tri(len(q), ", "np.tri(len(q), k=1, ", "mask-off-by-one"),
    ("causal_weights", "np.tri(len(q), ", "np.tri(len(q), k=-1, ", "mask-off-by-one"),
    ("causal_weights", "np.where(seen, scores, -np.inf)", "scores", "mask-missing"),
    ("causal_weights", "np.where(seen, scores, -np.inf)", "scores * seen", "finite-mask"),
    ("causal_weights", "scores, -np.inf)", "scores, -1e4)", "finite-mask"),
    ("causal_weights", " - scores.max(axis=1, keepdims=True)", "", "maximum-not-subtracted"),
    ("weighted_values", "range(v.shape[0])", "range(v.shape[1])", "tail-dropped"),
    ("row_softmax", " - row_max", "", "maximum-not-subtracted"),
    ("row_softmax", "row_max = scores[row, 0]", "row_max = max(float32(0), scores[row, 0])", "maximum-starts-at-zero"),
    ("row_softmax", "max(row_max, scores[row, j])", "row_max", "wrong-result"),
    ("row_softmax", " / total", "", "not-normalised"),
    ("count_sectors", "index * itemsize", "index", "elements-for-bytes"),
    ("count_sectors", "len(sectors)", "max(sectors) - min(sectors) + 1", "gaps-counted"),
    ("count_sectors", "len(sectors)", "len(indices) * itemsize // SECTOR", "bytes-wanted"),
    ("causal_average", " - row_max", "", "maximum-not-subtracted"),
    ("log_sum_exp", "dot * scale", "dot", "scale-forgotten"),
    ("log_sum_exp", "float32(-math.inf)", "float32(0)", "maximum-starts-at-zero"),
    ("log_sum_exp", "row_max + math.log", "math.log", "maximum-not-restored"),
    ("log_sum_exp", "range(k.shape[0])", "range(q.shape[0])", "out-of-bounds"),
    ("online_average", " * shrink", "", "rescale-missing"),
    ("online_average", "row_sum * shrink", "row_sum", "rescale-missing"),
    ("online_average", "total * shrink", "total", "rescale-missing"),
    ("online_average", "row_max - new_max", "new_max - row_max", "rescale-inverted"),
    ("online_average", "float32(-math.inf)", "float32(0)", "maximum-starts-at-zero"),
    ("block_max", "        cuda.syncthreads()  # the next", "            cuda.syncthreads()  #", "divergent-barrier"),
    ("block_max", "float32(-math.inf)", "float32(-1e9)", "padded-with-zero"),
    ("tile_sum", SECOND_BARRIER, "", "race"),
    ("tile_sum", "cuda.syncthreads()  # the tile is whole", "#", "race"),
    ("tile_sum", "for j in range(count)", "for j in range(TILE)", "uninitialised-read"),
    ("tile_sum", "        cuda.syncthreads()  # the tile", "            cuda.syncthreads()  #", "divergent-barrier"),
    ("tile_sum", "range(0, x.size, TILE)", "range(0, x.size - TILE + 1, TILE)", "tail-dropped"),
    ("group_max", "(4, 2, 1)", "(16, 8, 4, 2, 1)", "groups-mixed"),
    ("group_max", "(4, 2, 1)", "(2, 1)", "round-missing"),
    ("pair_sums", ADD_SECOND, ADD_SECOND + ROUND_BOTH, "float16-sum"),
    ("warp_dot", "(16, 8, 4, 2, 1)", "(8, 4, 2, 1)", "round-missing"),
    ("warp_dot", "range(lane, dim, WARP)", "range(lane, min(dim, WARP), WARP)", "tail-dropped"),
    ("warp_dot", "if row >= n_rows:", "if row >= n_rows or lane >= dim:", "inactive-lane"),
    ("flat_transpose", "row * stride", "row * columns", "wrong-stride"),
    ("flat_transpose", "column * rows + row", "row * columns + column", "not-transposed"),
    ("value_tile", "+ key, n_k);", "+ key, TILE);", "wrong-stride"),
    ("score_tile", "scores.x[i] *= scale;", "", "scale-forgotten"),
    ("score_tile", "d < dim", "d < TILE", "tail-dropped"),
    ("score_tile", "scores, n_k, wmma", "scores, dim, wmma", "out-of-bounds"),
    ("score_tile", "half, wmma::col_major", "half, wmma::row_major", "not-transposed"),
    ("resident_warps", "shared_bytes + RESERVED", "max(1, shared_bytes)", "reserve-forgotten"),
    ("resident_warps", "blocks * warps", "blocks", "blocks-for-warps"),
    ("resident_warps", "MAX_BLOCKS,  #", "#", "limit-forgotten"),
    ("resident_warps", "MAX_WARPS // warps,", "", "limit-forgotten"),
    ("resident_warps", "REGISTERS // (warps * WARP * registers),", "", "limit-forgotten"),
    ("shared_values", "__syncthreads();  // a quick", "//", "race"),
    ("shared_values", "v[start * DIM + i]", "v[i]", "first-tile-again"),
    ("largest_block", "(length + warps * ROWS - 1)", "length", "tail-dropped"),
    ("largest_block", "min(MAX_WARPS,", "min(999,", "limit-forgotten"),
    ("largest_block", "2 * dim * 2", "dim * 2", "half-the-bytes"),
    ("centre_keys", "total / rows", "total / ROWS", "tail-miscounted"),
    ("centre_keys", "(tile + ROWS * dim)", "(buffer + ROWS * dim)", "race"),
    ("centre_keys", "__syncthreads();  // a mean", "//", "race"),
    ("count_wavefronts", "set(words)", "words", "sharing-forgotten"),
    ("count_wavefronts", "max(queues)", "max(queues) - 1", "conflicts-counted"),
    ("transpose", "top + lane < rows and left + i", "top + i < rows and left + lane", "uninitialised-read"),
    ("key_norms", "i < rows * CHUNKS", "i < ROWS * CHUNKS", "out-of-bounds"),
    ("key_norms", "__syncthreads();", "", "race"),
    ("quad_sums", "(1, 2)", "(1,)", "round-missing"),
    ("best_score", "if key < k.shape[0]:", "if True:", "padded-with-zero"),
    ("best_score", "2 * (lane % 4) + i", "lane % 4 + 4 * i", "padded-with-zero"),
    ("best_score", "for distance in (1, 2)", "for distance in (1,)", "round-missing"),
    ("best_score", "lane // 8 % 2 * 8", "lane // 8 % 2 * 4", "misaligned"),
    ("best_score", "scores[i] = 0", "pass", "uninitialised-read"),
    ("ring_schedule", "(lap - 1) % 2", "lap % 2", "same-parity"),
    ("ring_schedule", "(lap - 1) % 2, lap % 2", "(tile - 1) % 2, tile % 2", "parity-of-tile"),
    ("mailbox", "(full, row % 2)", "(full, 0)", "deadlock"),
    ("mailbox", TAKE + SAY_FREE, f"{SAY_FREE}\n{TAKE}", "race"),
    ("tile_ring", "ptx.mbarrier_wait(barrier(empty, stage), (lap + 1) % 2)", "", "deadlock"),
    ("tile_ring", "(lap + 1) % 2", "lap % 2", "deadlock"),
    ("tile_ring", "barrier(full, stage), lap % 2", "barrier(full, stage), 0", "deadlock"),
    ("tile_ring", USE_STAGE + HAND_BACK, f"{HAND_BACK}\n{USE_STAGE}", "race"),
    ("tile_ring", SAY_FULL, "    " + SAY_FULL, "deadlock"),
    ("count_waves", "(blocks_each * multiprocessors)", "multiprocessors", "one-block-each"),
    ("count_waves", "waves / math.ceil(waves)", "waves % 1 or 1", "last-wave-only"),
    ("roofline", "peak_gbps / 1000", "peak_gbps", "wrong-unit"),
    ("roofline", "min(peak_tflops, intensity * terabytes)", "intensity * terabytes", "ceiling-forgotten"),
    ("register_tile", "if row < out.shape[0] and column < out.shape[1]:", "if True:", "out-of-bounds"),
    ("honest_counts", "if causal else", "if False else", "mask-ignored"),
    ("honest_counts", "(length + 1) // 2", "length / 2", "diagonal-halved"),
    ("honest_counts", "2 * (2 * dim)", "2 * dim", "half-the-work"),
    ("honest_counts", "length * dim * 2", "length * (dim + length) * 2", "scores-counted"),
    ("audit_claim", "abs(rate - tflops)", "rate - tflops", "wrong-result"),
    ("audit_claim", "abs(rate - tflops)", "tflops - rate", "wrong-result"),
    ("audit_claim", "rate > peak_tflops", "rate > 989", "wrong-result"),
    ("my_attention", "dot * float32(scale)", "dot", "scale-forgotten"),
    ("my_attention", "start + j > row", "start + j > row + 1", "mask-off-by-one"),
    ("my_attention", "cuda.syncthreads()  # everyone", "#", "race"),
]


@pytest.mark.parametrize(("name", "old", "new", "reason"), [row(*mistake) for mistake in MISTAKES])
def test_a_mistake_fails_for_its_own_reason(simulate, name, old, new, reason):
    test_run = simulate(EXERCISES[name], solution(name, (old, new)))
    assert [finding.mistake or finding.kind for finding in test_run.findings][:1] == [reason], test_run.findings


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gpu.launch()  # a warm-up", "#", "includes compiling"),
        ("gpu.flush_cache()  #", "#", "inputs in the cache"),
        ("gpu.synchronize()  # the flush", "#", "started while the GPU was still busy"),
        ("gpu.synchronize()  # a launch", "#", "stopped while the GPU was still at work"),
        ("start = gpu.clock()", "start = gpu.clock(); gpu.flush_cache()", "Emptying the cache is being timed"),
        ("statistics.median", "statistics.mean", "disturbed launches"),
        ("REPEATS = 15", "REPEATS = 1", "at least 5 launches"),
    ],
)
def test_a_fault_of_timing_is_described(simulate, old, new, words):
    (finding,) = simulate(EXERCISES["fair_timer"], solution("fair_timer", (old, new))).findings
    assert words in finding.message
