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
    # TODO: compute the scores, hide the later keys, and return each row's softmax
