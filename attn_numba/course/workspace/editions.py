"""What earlier releases had. A course file or a workshop from then has to keep its meaning as the course grows."""

from attn_numba.course.task import Exercise

_BY_LESSON = (
    "differences outer_product scaled_add",
    "causal_weights row_softmax weighted_values",
    "causal_average count_sectors log_sum_exp",
    "block_max online_average tile_sum",
    "group_max pair_sums warp_dot",
    "flat_transpose score_tile value_tile",
    "nearest_value resident_warps shared_values",
    "centre_keys largest_block rank_scores",
    "count_wavefronts key_norms transpose",
    "best_score copy_ahead quad_sums",
    "mailbox ring_schedule tile_ring",
    "count_waves register_tile roofline row_energy",
    "audit_claim fair_timer honest_counts my_attention",
)
FIRST_EXERCISES = frozenset(name for names in _BY_LESSON for name in names.split())

EARLIER_PARTS = {
    "05_v3_tensor_cores": ("05_a_cuda_cpp",),
    "09_v7_registers": ("09_a_mma", "09_b_softmax"),
    "10_v8_hopper": ("10_a_tma", "10_b_wgmma"),
}
"""The lessons that have been split since. Some of what their exercises need is now taught in these notebooks."""

_ADDED_IN_FORMAT = {
    **dict.fromkeys(("13_backward", "14_fast_backward", "15_training"), 3),
    **dict.fromkeys(("16_decoding", "17_split_keys", "18_language_model"), 4),
}


def first_format(exercise: Exercise) -> int:
    """The earliest format of the course file that has this built-in exercise."""
    return 1 if exercise.name in FIRST_EXERCISES else _ADDED_IN_FORMAT.get(exercise.lesson, 2)
