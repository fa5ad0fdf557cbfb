"""The exercises of lesson 16_decoding."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, host_case, kernel_case, normal, running_sum
from attn_numba.course.lessons.common import softmax

lesson = Lesson("16_decoding")

_INTERLEAVED = (
    "groups-interleaved",
    "The heads of Q take the heads of K in turn here. But a group's heads are neighbours: head h belongs to "
    "`h // (heads // kv_heads)`.",
)


def _for_each_head(array: np.ndarray, heads: int, interleaved: bool) -> np.ndarray:
    """The heads of K or V, which are the first axis, as the heads of Q see them."""
    head = np.arange(heads)
    return array[head % len(array) if interleaved else head // (heads // len(array))]


@lesson.exercise(
    "drill",
    "Bound a model's tokens per second",
    lines=3,
    host=True,
    hints=[
        "Count bytes, and not operations. Which bytes does each sequence need for itself, and which do all share?",
        "A token has a key and a value, of `dim` numbers each, in every head of K and V of every layer. The parameters "
        "are read once in a step, however large the batch is. And a step makes `batch` tokens.",
        "`cache_bytes = 2 * layers * batch * kv_heads * n_k * dim * 2`, and "
        "`seconds = (2 * parameters + cache_bytes) / (gbps * 1e9)`. Tokens per second are `batch / seconds`.",
    ],
)
def token_bound(_: Generator) -> Iterator[Case]:
    def formula(*sizes: int, slip: str = "") -> list[float]:
        parameters, layers, heads, kv_heads, dim, batch, n_k, gbps = sizes
        cache = 4e-9 * layers * batch * (heads if slip == "query-heads" else kv_heads) * n_k * dim
        cache /= 2 if slip == "half-the-cache" else 1
        readings = {"parameters-forgotten": 0, "parameters-not-shared": batch}.get(slip, 1)
        seconds = (2e-9 * parameters * readings + cache) / gbps
        return [cache, 1000 * seconds, (1 if slip == "steps-not-tokens" else batch) / seconds]

    slips = {
        "query-heads": "The cache holds no queries. Its size goes by `kv_heads`, and not by `heads`.",
        "half-the-cache": "This cache is half the true size. It holds both K and V, and each number takes 2 bytes.",
        "parameters-forgotten": "A step reads the parameters too, at 2 bytes each.",
        "parameters-not-shared": "One reading of the parameters serves all the sequences of the batch.",
        "steps-not-tokens": "That is the steps per second. Each step makes a token for every sequence.",
    }
    mistakes = [Mistake(name, message, partial(formula, slip=name)) for name, message in slips.items()]
    names = "parameters", "layers", "heads", "kv_heads", "dim", "batch", "n_k", "gbps"
    for title, sizes in {
        "one sequence, and no groups": (7 * 10**9, 32, 32, 32, 128, 1, 4096, 300),
        "grouped heads": (8 * 10**9, 32, 32, 8, 128, 1, 100_000, 4000),
        "a batch of 64": (8 * 10**9, 32, 32, 8, 128, 64, 8192, 4000),
        "a small model on a small card": (135 * 10**6, 30, 9, 3, 64, 20, 8000, 250),
    }.items():
        yield host_case(title, dict(zip(names, sizes, strict=True)), formula(*sizes), mistakes=mistakes)


@lesson.exercise(
    "drill",
    "Append to a static cache",
    lines=3,
    hints=[
        "Each sequence has its own end. Which slot gets its first new token, and which its second?",
        "`kv_ends[batch]` is the first free slot, and token number `token` goes that many slots further on. The cache "
        "has `cache.shape[2]` slots.",
        "`slot = kv_ends[batch] + token`. If `slot < cache.shape[2]`, store `new[batch, head, token, column]` in "
        "`cache[batch, head, slot, column]`.",
    ],
)
def append_tokens(rng: Generator) -> Iterator[Case]:
    def appended(cache: np.ndarray, new: np.ndarray, ends: np.ndarray) -> dict[str, np.ndarray]:
        result = cache.astype(np.float64)
        for sequence, keys, end in zip(result, new, ends, strict=True):
            free = sequence[:, end : end + keys.shape[1]]
            free[...] = keys[:, : free.shape[1]]
        return {"cache": result}

    for title, ends, kv_heads, n_new, slots in [
        ("one new token", [3], 1, 1, 6),
        ("sequences of different lengths", [2, 5, 1], 2, 1, 7),
        ("a prompt, into an empty cache", [0, 0], 3, 5, 8),
        ("a cache that fills up", [4, 6, 8, 5], 2, 3, 8),
        ("a long cache", [90, 61], 3, 1, 100),
    ]:
        new, cache = (normal(rng, len(ends), kv_heads, length, 32) for length in (n_new, slots))
        kv_ends, at = np.array(ends, np.int32), partial(appended, cache, new)
        early = "The new keys are one slot early. Slot `kv_ends[batch]` is free: the last old key is the one before it."
        late = "The new keys are one slot late. Slot `kv_ends[batch]` is free already, so the first one goes there."
        same = "Every sequence got its keys at the first one's end. Each has an end of its own."
        mistakes = (
            Mistake("last-key-overwritten", early, partial(at, kv_ends - 1)),
            Mistake("slot-skipped", late, partial(at, kv_ends + 1)),
            Mistake("one-end-for-all", same, partial(at, np.full_like(kv_ends, ends[0]))),
        )
        why = "Store only the new keys. The old ones are already where they belong."
        budgets = (Budget("global_store_sectors", why, at_most=new.nbytes // 16),) * (slots > 8)
        arguments = {"new": new, "kv_ends": kv_ends, "cache": cache}
        title = f"{title}: kv_ends={ends}, n_new={n_new}, {slots} slots"
        yield Case(title, arguments, at(kv_ends), at(kv_ends), budgets=budgets, mistakes=mistakes)


@lesson.exercise(
    "bug-hunt",
    "Decode a padded batch",
    lines=3,
    hints=[
        "Think of three things that its test never had: a hidden slot, a second head of K, and a sequence with no key.",
        "What is 0 times NaN? And can a hidden key still change `row_max`? Then write down `kv_head` for 6 heads of Q "
        "and 2 of K. Last, what is `row_sum` if no key is seen?",
        "Loop over `range(start, end)`, so that a hidden slot is never read. `kv_head = head // (heads // kv_heads)`. "
        "Store `acc / row_sum` only if `start < end`, and otherwise `float32(0)`.",
    ],
)
def padded_batch(rng: Generator) -> Iterator[Case]:
    scale = 0.25

    def formula(q: np.ndarray, k: np.ndarray, v: np.ndarray, *ranges: np.ndarray, slip: str = "") -> np.ndarray:
        out = np.full_like(q, np.nan if slip == "empty-sequence-nan" else 0)
        for b, (start, end) in enumerate(np.transpose(ranges).astype(int)):
            keys, values = (_for_each_head(one[b], q.shape[1], slip == _INTERLEAVED[0]) for one in (k, v))
            scores = running_sum(q[b, :, None] * keys) * scale
            seen = scores[:, start:end]
            if start < end:
                top = (scores if slip == "hidden-maximum" else seen).max(axis=1, keepdims=True)
                weights = softmax(seen, lambda _, top=top: top)  # type: ignore[misc]
                out[b] = running_sum(weights[:, None] * values[:, start:end].swapaxes(1, 2))
            if slip == "hidden-nan":
                out[b] += 0 * values.sum(axis=1)
        return out

    slips = {
        "hidden-nan": "A NaN in a hidden slot has reached the result. A weight of 0 does not stop it: 0 * NaN is NaN.",
        "hidden-maximum": "A hidden key has set the maximum, so the weights of all the real keys rounded to 0.",
        "empty-sequence-nan": "A sequence with no keys has a sum of 0, and 0 / 0 is NaN. It has to get zeros.",
    } | dict([_INTERLEAVED])
    mistakes = [Mistake(name, message, partial(formula, slip=name)) for name, message in slips.items()]
    for title, starts, ends, heads, kv_heads, hidden in [
        ("one full sequence", [0], [7], 1, 1, ""),
        ("NaN in the hidden values", [0, 3, 1], [7, 7, 4], 1, 1, "NaN"),
        ("huge hidden keys", [0, 2, 0], [7, 7, 5], 1, 1, "huge"),
        ("6 heads in 2 groups", [0, 0], [7, 7], 6, 2, ""),
        ("a sequence with no keys", [1, 4, 6], [6, 4, 7], 4, 2, ""),
    ]:
        q, (k, v) = normal(rng, len(ends), heads, 32), normal(rng, 2, len(ends), kv_heads, 7, 32)
        for b, (start, end) in enumerate(zip(starts, ends, strict=True)):
            outside = np.r_[:start, end:7]
            if hidden == "NaN":
                v[b, :, outside] = np.nan
            elif hidden == "huge":
                k[b, :, outside] = 1000 * q[b]
        inputs = {"q": q, "k": k, "v": v, "kv_starts": np.array(starts, np.int32), "kv_ends": np.array(ends, np.int32)}
        yield kernel_case(
            f"{title}: kv_starts={starts}, kv_ends={ends}", formula, inputs, mistakes=mistakes, scale=scale
        )


@lesson.exercise(
    "build",
    "Read each key once for a whole group",
    lines=14,
    hints=[
        "The loop over the keys goes on the outside, and the loop over the group's members inside it. What can be "
        "loaded before either?",
        "Member m of this block's group is head `kv_head * group + m`. Each dot product is lesson 4's: a lane adds up "
        "its own columns, and five shuffles add up the lanes. The last block may have fewer than 64 keys.",
        "Fill `queries[member, i]` from `q[kv_head * group + member, lane + 32 * i]`. For each `j` in "
        "`range(first, min(first + KEYS, k.shape[1]))`, fill `key[i]` from `k[kv_head, j, lane + 32 * i]`. Then, for "
        "each member, add up `queries[member, i] * key[i]`, shuffle, and let lane 0 store the total.",
    ],
)
def group_scores(rng: Generator) -> Iterator[Case]:
    def formula(q: np.ndarray, k: np.ndarray, interleaved: bool = False) -> np.ndarray:
        return running_sum(q[:, None] * _for_each_head(k, len(q), interleaved))

    def overlapping(q: np.ndarray, k: np.ndarray) -> np.ndarray:
        kv_head, member = np.divmod(np.arange(len(q)), len(q) // len(k))
        return formula(q[kv_head + member], k)

    first = "A block has loaded the wrong queries. Its group starts at head `kv_head * group`, and not at `kv_head`."
    mistakes = [
        Mistake(*_INTERLEAVED, partial(formula, interleaved=True)),
        Mistake("wrong-queries", first, overlapping),
    ]
    for heads, kv_heads, n_k, dim in [(1, 1, 1, 32), (6, 2, 5, 32), (3, 3, 7, 64), (8, 2, 65, 128), (9, 3, 63, 64)]:
        q, k = normal(rng, heads, dim, dtype=np.float16), normal(rng, kv_heads, n_k, dim, dtype=np.float16)
        title = f"{heads} heads of Q, {kv_heads} of K, {n_k} keys, dim {dim}"
        case = kernel_case(title, formula, {"q": q, "k": k}, mistakes=mistakes)
        why = (
            "Load each key once, and use it for the whole group. Load the queries once too, before the loop over the "
            "keys. Neighbouring lanes take neighbouring columns."
        )
        least = (k.nbytes + math.ceil(n_k / 64) * q.nbytes) // 32
        yield replace(case, budgets=(Budget("global_load_sectors", why, at_most=least * 5 // 4),) * (n_k > 32))
