"""What each optimisation of v7 and v8 is worth: the rung as it is, against the rung without that one."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from attn_numba import ladder
from attn_numba.bench.results import Point
from attn_numba.bench.studies.ahead import compile_launches, on_all_cores
from attn_numba.bench.suites import Suite
from attn_numba.bench.variants import Edit, variant
from attn_numba.cards import Card
from attn_numba.kernels.options import Options

Removal = Options | list[Edit]


class Ablation(NamedTuple):
    version: str
    name: str  # as the recorded runs and the lessons have it
    removal: Removal

    @property
    def label(self) -> str:
        return f"{self.version} without {self.name}"

    def removed(self) -> ladder.Rung:
        if not isinstance(self.removal, Options):
            return variant(self.version, self.label, self.removal)
        rung = ladder.RUNGS[self.version]
        return replace(rung, name=self.label, launch=partial(rung.launch, options=self.removal))


# As options, these three would each put a second path through code that the lessons show. So they edit a copy.
_FRAGMENTS, _CONSUMER = "fragments.py", "v8_hopper/consumer.py"
_NARROW_STORES = [
    Edit(_FRAGMENTS, "uint32(cuda.shfl_xor_sync(ALL_LANES, int32(left if odd else right), 1))", "left"),
    Edit(_FRAGMENTS, "column = 8 * odd + 4 * (lane() % 4 // 2)", "column = 2 * (lane() % 4)"),
    Edit(
        _FRAGMENTS,
        "ptx.store_words(target + 8 * j * ELEMENT_BYTES, words, int32(8 * j) < room)",
        "ptx.store_word(target + 16 * j, left, 8 * j < room); "
        "ptx.store_word(target + 16 * j + 16, right, 8 * j + 8 < room)",
    ),
]
_NO_UNIFORM_VALUES = [
    Edit("common.py", "cuda.shfl_sync(ALL_LANES, int32(value), 0)", "int32(value)"),
    Edit(_CONSUMER, "if fragments.lane() == 0:", "if True:"),
]
_BOTH_PRODUCTS = """last output.
            n = int32(n + 1)
            next_scores(scores, acc, weights, rings, group, turn, n)"""
_ONE_AFTER_THE_OTHER = """last output.
            ring.wait_until_full(v_ring, n)
            start_output(acc, weights, ring.tile(v_ring, n))
            finish_output(acc, weights, v_ring, n)
            store(out[done.batch, done.head], done.first_row, acc, inverse_sums(sums))
            n = int32(n + 1)
            ring.wait_until_full(k_ring, n)
            start_scores(scores, ring.tile(q_ring, turn), group, ring.tile(k_ring, n))
            ptx.wgmma_wait_all()
            finish_scores(scores, k_ring, n)"""
_OLD_OUTPUT = """finish_output(acc, weights, v_ring, n - 1)
            weigh(weights, scores, state, factor)
            store(out[done.batch, done.head], done.first_row, acc, inverse_sums(sums))"""
_NO_OVERLAP = [
    Edit(_CONSUMER, _BOTH_PRODUCTS, _ONE_AFTER_THE_OTHER),
    Edit(_CONSUMER, _OLD_OUTPUT, "weigh(weights, scores, state, factor)"),
]

_OWN: dict[str, dict[str, Removal]] = {
    "v7": {
        "copying ahead": Options(pipelining=False),
        "padded rows": Options(padding=False),
        "two slabs a warp": Options(most_m_tiles=1),
    },
    "v8": {
        "ping-pong": Options(ping_pong=False),
        "a third consumer": Options(most_consumers=2),
        "a third stage": Options(most_stages=2),
        "a second Q": Options(most_q_stages=1),
        "persistent blocks": Options(persistent=False),
        "dealing back and forth": Options(back_and_forth=False),
        "overlapping jobs": _NO_OVERLAP,
        "the early maximum": Options(early_maximum=False),
        "uniform values": _NO_UNIFORM_VALUES,
        "moving registers": Options(move_registers=False),
    },
}
_SHARED: dict[str, Removal] = {
    "the lagging maximum": Options(conditional_rescaling=False),
    "masking only where needed": Options(mask_edges_only=False),
    "the order of jobs": Options(balanced_order=False),
    "whole-sector stores": _NARROW_STORES,
}
ABLATIONS = tuple(Ablation(version, *entry) for version, own in _OWN.items() for entry in (own | _SHARED).items())


def compiled(suite: Suite, card: Card) -> list[ladder.Rung]:
    """Those of the suite's versions that run on this card. The cache is filled on all cores, as each takes seconds."""
    versions = [name for name in suite.versions if ladder.VERSIONS[name].runs_on(card.capability)]
    able = [one for one in ABLATIONS if one.version in versions]
    one_of_each_dim = {point.shape[3]: point for point in suite.points}.values()
    on_all_cores(partial(_compile, card), product(able, one_of_each_dim))
    return [one.removed() for one in able]


def _compile(card: Card, pair: tuple[Ablation, Point]) -> None:
    rung, problem = pair[0].removed(), pair[1].cut_to(1).problem
    if problem.dim in rung.dims and problem.dtype in rung.dtypes:
        compile_launches(rung.execute, problem, card)
