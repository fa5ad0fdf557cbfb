"""Tiny models with random weights, and their comparison with SDPA. For the simulator's tests and the GPU's."""

import torch
import transformers

from attn_numba.integrations.transformers import register

SIZES = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
# Large weights, so that the scores differ and a wrong key shows.
SIZES |= {
    "num_attention_heads": 2,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": None,
}

MASKS = {
    "none": None,
    "ones": [[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1]],
    "left": [[1, 1, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1]],
    "right": [[1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 1, 0]],
    "both": [[0, 1, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0]],
}

# It takes what the checker asks and no more: equal lengths and equal heads. Its type is float32.
SQUARE_FILE = """
import math
from numba import cuda, float32

DTYPES = ("float32",)

@cuda.jit
def kernel(q, k, v, out, scale, causal):
    b, h, i, d = cuda.blockIdx.x, cuda.blockIdx.y, cuda.blockIdx.z, cuda.threadIdx.x
    total, weights = float32(0), float32(0)
    for j in range(i + 1 if causal else q.shape[2]):
        score = float32(0)
        for c in range(16):
            score += q[b, h, i, c] * k[b, h, j, c]
        weight = math.exp(score * float32(scale))
        total += weight * v[b, h, j, d]
        weights += weight
    out[b, h, i, d] = total / weights

def attention(q, k, v, out, scale, causal):
    assert q.shape == k.shape
    kernel[q.shape[:3], q.shape[3]](q, k, v, out, scale, causal)
"""


def tiny(kind="llama", auto=transformers.AutoModelForCausalLM, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **{**SIZES, "num_key_value_heads": 1, "head_dim": 16, **changes})
    return auto.from_config(config, attn_implementation=register()).eval()


def batch(mask="none", device="cpu"):
    tokens = torch.randint(2, 50, (2, 6), generator=torch.Generator().manual_seed(1)).to(device)
    rows = MASKS[mask] if isinstance(mask, str) else mask
    return {"input_ids": tokens, "attention_mask": None if rows is None else torch.tensor(rows, device=device)}


def real(outputs, inputs):
    """The positions that are not padding."""
    return outputs if inputs["attention_mask"] is None else outputs[inputs["attention_mask"].bool()]


def logits(model, inputs, **keywords):
    with torch.no_grad():
        return real(model(**inputs, **keywords)[0], inputs)


def generated(model, inputs, tokens=3, **options):
    """The logits of every step, which hold more than the tokens do."""
    options |= {"max_new_tokens": tokens, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    return torch.stack(model.generate(**inputs, **options).logits)


def gradients(model, inputs):
    loss = real(model.train()(**inputs, use_cache=False).logits, inputs).float().square().mean()
    model.zero_grad()
    loss.backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


def assert_as_sdpa(model, run, *arguments, name="attn_numba", **keywords):
    results = []
    for implementation in (name, "sdpa"):
        model.set_attn_implementation(implementation)
        assert model.config._attn_implementation == implementation
        results.append(run(model, *arguments, **keywords).float())
    rounding = {torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 4e-2}[model.dtype]
    torch.testing.assert_close(*results, rtol=0, atol=rounding * results[1].abs().max().item())
