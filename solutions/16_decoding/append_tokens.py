"""append_tokens: write new keys into a static cache.

`cache` has the shape (batch, kv_heads, slots, dim). Sequence b has filled its slots up to, but not including,
`kv_ends[b]`. `new` has the shape (batch, kv_heads, n_new, dim), and holds the keys of each sequence's next tokens.

Copy each sequence's new keys into its first free slots, in order. Leave all the other slots as they are. If the new
keys do not all fit, store those that do, and drop the rest. Do not change `kv_ends`: the caller moves it on afterwards.

A block copies one row of `new`, and a thread one element. The budget asks that the old keys are not copied.

About 3 lines. Check it with: attn check append_tokens
"""

from numba import cuda


@cuda.jit
def append_kernel(new, kv_ends, cache):
    token, head, batch, column = cuda.blockIdx.x, cuda.blockIdx.y, cuda.blockIdx.z, cuda.threadIdx.x
    # BEGIN SOLUTION: find this token's slot, and store the element there if the cache has that slot
    slot = kv_ends[batch] + token
    if slot < cache.shape[2]:
        cache[batch, head, slot, column] = new[batch, head, token, column]
    # END SOLUTION


def append_tokens(new, kv_ends, cache):
    batch, kv_heads, n_new, dim = new.shape
    append_kernel[(n_new, kv_heads, batch), dim](new, kv_ends, cache)
