"""model_adapter: find three bugs between a model and its attention.

This is the function that Transformers would call, written in NumPy. `query` has the shape (batch, heads, n_q, dim).
`key` and `value` have the shape (batch, kv_heads, n_k, dim), and hold the cache with the new tokens at its end.
`scaling` is the number that the model wants its scores multiplied by. The mask is causal: each new token sees the
whole cache before it, and itself. Return the output in the shape (batch, n_q, heads, dim).

None of the bugs raises an error, and each of them is harmless in some calls. One does no harm in prefill, one does
none in decoding, and one does none in most models.

About 3 lines to change. Check it with: attn check model_adapter
"""

import numpy as np


def model_adapter(query, key, value, scaling):
    heads, n_q = query.shape[1:3]
    kv_heads, n_k = key.shape[1:3]
    key, value = np.repeat(key, heads // kv_heads, axis=1), np.repeat(value, heads // kv_heads, axis=1)

    scores = query @ key.swapaxes(2, 3) / np.sqrt(query.shape[3])
    seen = np.arange(n_k) <= np.arange(n_q)[:, None]
    scores = np.where(seen, scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    out = weights / weights.sum(axis=3, keepdims=True) @ value

    return out.reshape(len(query), n_q, heads, -1)
