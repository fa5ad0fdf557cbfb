"""A tiny Llama of Transformers on the GPU, against SDPA. The tests share a type and a dim, and so their kernels."""

import pytest

from attn_numba import gpu

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from attn_numba.integrations.transformers import register  # noqa: E402
from tests.models import SQUARE_FILE, assert_as_sdpa, batch, generated, gradients, logits, tiny  # noqa: E402

pytestmark = pytest.mark.gpu


@pytest.fixture
def model():
    yield tiny(head_dim=64).to("cuda", torch.bfloat16 if gpu.Gpu().capability >= (8, 0) else torch.float16)
    torch.compiler.reset()


def long_batch(side):
    """Too many rows for the decoding kernel."""
    tokens = torch.randint(2, 50, (2, 150), generator=torch.Generator().manual_seed(1))
    mask = torch.arange(150) >= torch.tensor([[3], [70]])
    return {"input_ids": tokens.cuda(), "attention_mask": (mask if side == "left" else mask.flip(1)).long().cuda()}


def forced(model, inputs, **options):
    """`generated`, held to one token, so that a near tie cannot send the two runs different ways."""
    return generated(model, inputs, tokens=5, prefix_allowed_tokens_fn=lambda sequence, tokens: [7], **options)


@pytest.mark.parametrize("side", ["left", "right"])
def test_prefill_and_gradients(model, side):
    assert_as_sdpa(model, logits, long_batch(side))
    assert_as_sdpa(model, gradients, long_batch(side))


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generating(model, cache):
    assert_as_sdpa(model, forced, long_batch("left"), cache_implementation=cache, disable_compile=True)


@pytest.mark.slow
def test_generating_as_transformers_compiles_it(model):
    """Into CUDA graphs, by Inductor. SDPA is left uncompiled, which halves the wait."""

    def run(model):
        is_sdpa = model.config._attn_implementation == "sdpa"
        return forced(model, long_batch("left"), cache_implementation="static", disable_compile=is_sdpa)

    assert_as_sdpa(model, run)
    assert hasattr(model, "_compiled_call")


def test_a_step_with_a_static_cache_never_waits(model):
    tokens, cache = long_batch("left")["input_ids"], transformers.StaticCache(model.config, 16)
    with torch.no_grad():
        for _ in range(2):
            model(tokens[:, :1], None, None, cache)
        torch.cuda.set_sync_debug_mode("error")
        try:
            model(tokens[:, :1], None, None, cache)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert cache.get_seq_length() == 3


def test_a_file_of_ones_own(tmp_path):
    (tmp_path / "mine.py").write_text(SQUARE_FILE)
    assert_as_sdpa(tiny().cuda(), forced, batch("left", "cuda"), name=register("mine", file=tmp_path / "mine.py"))
