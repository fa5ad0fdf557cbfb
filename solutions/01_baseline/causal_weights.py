"""causal_weights: attention's weights, in NumPy.

`q` and `k` are NumPy arrays of one shape, (length, dim). Return the (length, length) matrix of weights:

1. the score of query i against key j is `scale * dot(q[i], k[j])`;
2. query i sees key j only if j <= i, and the keys that it does not see get a weight of exactly 0;
3. each row's weights are the softmax of the scores that it sees.

There is no kernel here. Scores may be in the thousands, of either sign.

About 5 lines. Check it with: attn check causal_weights
"""

import numpy as np


def causal_weights(q, k, scale):
    """Row i holds the weight that query i gives to each key."""
    # BEGIN SOLUTION: compute the scores, hide the later keys, and return each row's softmax
    scores = scale * (q @ k.T)
    seen = np.tri(len(q), dtype=bool)  # true on the diagonal and below it
    # exp(-inf) is exactly 0. A merely large number, such as -1000, would beat real scores that are lower still.
    scores = np.where(seen, scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))  # after the mask: a hidden score must not be the max
    return weights / weights.sum(axis=1, keepdims=True)
    # END SOLUTION
