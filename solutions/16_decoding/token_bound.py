"""token_bound: how fast could a model write, at the very best?

A model has `parameters` parameters and `layers` layers. Each layer has `heads` heads of Q and `kv_heads` heads of K
and V, all of `dim` columns. The model is decoding `batch` sequences at once, and each has `n_k` tokens in the cache.
Every number takes 2 bytes. The card's bandwidth is `gbps` GB/s, and a GB is 10**9 bytes.

One step makes one token for each sequence. It has to read all the parameters and the whole cache, once. Return:

1. the size of the whole KV cache, in GB;
2. the least time that a step can take, in milliseconds;
3. the most tokens per second, for all the sequences together.

You may not need every argument. This is plain Python, with no kernel.

About 3 lines. Check it with: attn check token_bound
"""


def token_bound(parameters, layers, heads, kv_heads, dim, batch, n_k, gbps):
    """Returns (the cache in GB, a step in ms, tokens per second)."""
    # BEGIN SOLUTION: count the bytes, divide by the bandwidth, and count the tokens
    cache_bytes = 2 * layers * batch * kv_heads * n_k * dim * 2  # K and V, of 2 bytes a number
    seconds = (2 * parameters + cache_bytes) / (gbps * 1e9)  # the sequences share one reading of the parameters
    return cache_bytes / 1e9, seconds * 1000, batch / seconds
    # END SOLUTION
