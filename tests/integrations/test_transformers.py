"""Models of Transformers on the simulator, against SDPA. tests/gpu/test_language_models.py has what needs a GPU."""

import os
import subprocess
import sys

import pytest

REQUIRED = bool(os.environ.get("ATTN_REQUIRE_MODELS"))  # .ci/run sets it, so that nothing here is skipped
if not REQUIRED:
    pytest.importorskip("torch")
    pytest.importorskip("transformers")

import torch  # noqa: E402
import transformers  # noqa: E402
from transformers import AttentionInterface, AutoModel, AutoModelForSeq2SeqLM, masking_utils  # noqa: E402

from attn_numba.integrations.transformers import masks, register  # noqa: E402
from tests.models import MASKS, SQUARE_FILE, assert_as_sdpa, batch, generated, gradients, logits, real, tiny  # noqa: E402

pytestmark = pytest.mark.slow


@pytest.fixture
def own(tmp_path):
    def registered(text=SQUARE_FILE):
        (tmp_path / "mine.py").write_text(text)
        return register("mine", file=tmp_path / "mine.py")

    return registered


@pytest.fixture(params=["the workshop's", "a file's"])
def name(request, own):
    return own() if request.param == "a file's" else register()


@pytest.fixture
def compiler():
    yield
    torch.compiler.reset()


def bart():
    sizes = {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    return tiny("bart", AutoModelForSeq2SeqLM, init_std=0.3, forced_eos_token_id=None, **sizes)


# What is served


@pytest.mark.parametrize("mask", MASKS)
def test_prefill(mask, name):
    assert_as_sdpa(tiny(), logits, batch(mask), name=name)


@pytest.mark.parametrize("mask", ["none", "right", "both"])
def test_an_encoder(mask, name):
    assert_as_sdpa(tiny("bert", AutoModel), logits, batch(mask), name=name)


def test_cross_attention(name):
    assert_as_sdpa(bart(), generated, batch("right"), tokens=2, name=name)


@pytest.mark.parametrize(("mask", "cache"), [("ones", "dynamic"), ("left", "dynamic"), ("left", "static")])
def test_generating(mask, cache, name):
    assert_as_sdpa(tiny(), generated, batch(mask), cache_implementation=cache, name=name)


def test_beam_search():
    assert_as_sdpa(tiny("gpt2"), generated, batch("left"), num_beams=2)


@pytest.mark.parametrize(("mask", "static"), [("none", True), ("left", False), ("right", True)])
def test_prefill_in_chunks(mask, static):
    def in_chunks(model, inputs):
        tokens, padding = inputs.values()
        cache = transformers.StaticCache(model.config, 9) if static else transformers.DynamicCache()
        with torch.no_grad():
            chunks = [
                model(tokens[:, end - 3 : end], None if padding is None else padding[:, :end], None, cache)[0]
                for end in (3, 6)
            ]
        return real(torch.cat(chunks, 1), inputs)

    assert_as_sdpa(tiny(), in_chunks, batch(mask))


@pytest.mark.parametrize("mask", ["left", "right"])
def test_gradients(mask, name):
    model = tiny()
    if mask == "right":
        model.gradient_checkpointing_enable()
    assert_as_sdpa(model, gradients, batch(mask), name=name)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_types_of_the_fast_kernels(dtype):
    assert_as_sdpa(tiny().to(dtype), generated, batch("left"), tokens=2)


def test_a_rung_without_key_ranges():
    assert_as_sdpa(tiny(), logits, batch("left"), name=register("naive", version="v0"))


def test_a_compiled_step_is_one_graph_for_every_token(compiler):
    graphs = []
    config = transformers.CompileConfig(
        fullgraph=True, mode=None, backend=lambda graph, _: graphs.append(graph) or graph
    )
    config._compile_all_devices = True
    options = {"tokens": 4, "cache_implementation": "static"}
    model = tiny()
    compiled = generated(model, batch("left"), compile_config=config, **options)
    assert ["attn_numba.attention" in graph.code for graph in graphs] == [True]
    model.set_attn_implementation("sdpa")
    torch.testing.assert_close(compiled, generated(model, batch("left"), **options), rtol=0, atol=1e-3)


def test_a_compiled_model_checks_its_mask_on_the_device(compiler):
    model = tiny()
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    torch.testing.assert_close(logits(compiled, batch("left")), logits(model, batch("left")))
    with pytest.raises(RuntimeError, match="holes"):
        logits(compiled, batch([[1, 1, 0, 1, 1, 1]] * 2))


def test_every_assertion_on_the_device_is_short_enough_for_a_gpu(monkeypatch):
    said = []
    monkeypatch.setattr(masks, "is_tracing", lambda condition: True)
    monkeypatch.setattr(torch, "_assert_async", lambda condition, message: said.append(message))
    patterns = (masks._pattern(size, custom) for size in (None, 2**31) for custom in (False, True))
    for message in (masks._HOLES, masks._TOO_SHORT, *patterns):
        masks._require(torch.tensor(True), message)
    assert len(said) == 6 and all(len(one.encode()) < 255 and "cannot do" in one for one in said)


def test_no_layer_reads_a_tensor_on_the_host(monkeypatch):
    reads = []
    for method in ("__bool__", "item", "tolist"):
        original = getattr(torch.Tensor, method)
        monkeypatch.setattr(torch.Tensor, method, lambda x, original=original: reads.append(1) or original(x))
    counts = []
    for layers, mask in [(1, "left"), (2, "left"), (1, "ones"), (1, "none")]:
        model = tiny(num_hidden_layers=layers)
        reads.clear()
        logits(model, batch(mask))
        counts.append(len(reads))
    assert counts == [2, 2, 1, 0]


def test_with_no_mask_the_first_query_sees_the_first_key():
    q, k, v = (torch.randn(1, 1, length, 16) for length in (3, 5, 5))
    out, weights = AttentionInterface()[register()](torch.nn.Module(), q, k, v, None)
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(out, expected.transpose(1, 2))
    assert weights is None


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_a_window_that_the_prompt_fits_in(cache):
    """After that the cache itself drops the keys that leave the window."""
    assert_as_sdpa(tiny("mistral", sliding_window=6), generated, batch("left"), cache_implementation=cache)


def test_a_real_model_writes_what_it_writes_with_sdpa():
    source = "distilbert/distilgpt2"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, padding_side="left", pad_token="<|endoftext|>")
        model = transformers.AutoModelForCausalLM.from_pretrained(source, attn_implementation=register())
    except OSError as error:
        if REQUIRED:
            raise
        pytest.skip(f"{source} could not be downloaded: {error}")
    inputs = tokenizer(["The capital of France is", "Once upon a"], padding=True, return_tensors="pt")
    assert_as_sdpa(model, generated, inputs)


# What is refused


@pytest.mark.parametrize(
    ("kind", "changes", "named"),
    [
        ("mistral", {"sliding_window": 5}, "sliding window.*at most 5 tokens"),
        ("llama4_text", {"attention_chunk_size": 4, "num_local_experts": 1, "intermediate_size_mlp": 8}, "chunked"),
        ("gemma2", {}, "soft-capping.*eager"),
        ("gpt_oss", {"num_local_experts": 4}, "sinks.*s_aux"),
        ("llama", {"attention_dropout": 0.1}, "dropout is 0.1.*attention_dropout"),
        ("bloom", {}, "computes with the mask itself"),
        ("mpt", {}, "computes with the mask itself"),
    ],
)
def test_a_model_that_asks_for_more_is_refused(kind, changes, named):
    with pytest.raises((ValueError, AttributeError), match=named):
        logits(tiny(kind, **changes).train(), batch())


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"attention_mask": torch.tensor([[1, 1, 1, 1, 1, 1], [1, 0, 1, 1, 0, 0]])}, "holes"),
        ({"attention_mask": torch.ones(2, 1, 6, 6, dtype=torch.bool)}, "4-D"),
        ({"attention_mask": torch.ones(2, 4)}, "ends before the last token"),
        ({"position_ids": torch.tensor([[0, 1, 2, 0, 1, 2]]), "use_cache": False}, "packed sequences"),
        ({"cu_seq_lens_q": torch.tensor([0, 3, 6])}, "packed sequences"),
        ({"output_attentions": True}, "output_attentions"),
        ({"head_mask": torch.ones(1, 2)}, "head mask"),
        ({"position_bias": torch.ones(1, 2, 6, 6)}, "position bias"),
        ({"sliding_window": 5}, "sliding window"),
        ({"temperature": 2.0}, "unknown keyword.*temperature"),
    ],
)
def test_a_call_that_asks_for_more_is_refused(keywords, named):
    with pytest.raises(ValueError, match=f"{named}.*Instead"):
        tiny()(**batch() | keywords)


def test_output_attentions_is_refused_in_a_model_that_does_not_pass_it_on():
    with pytest.raises(ValueError, match="output_attentions"):
        tiny("gpt2")(**batch(), output_attentions=True)


def test_generating_after_padding_on_the_right_is_refused():
    with pytest.raises(ValueError, match='padding_side="left"'):
        generated(tiny(), batch("right"))


@pytest.mark.parametrize("overlay", ["or_mask_function", "and_mask_function"])
def test_a_mask_function_is_refused(overlay):
    with pytest.raises(ValueError, match=overlay):
        masking_utils.create_causal_mask(
            tiny().config, torch.ones(1, 4, 32), None, None, **{overlay: lambda batch, head, row, key: key == 2}
        )


def test_v_of_another_dim_is_refused():
    q = torch.ones(1, 1, 2, 16)
    with pytest.raises(ValueError, match=r"V of another dim \(8\)"):
        AttentionInterface()[register()](torch.nn.Module(), q, q, q[..., :8], None)


@pytest.mark.parametrize(
    ("line", "error", "advice"),
    [("DTYPES = ('float16',)", TypeError, "dtype=torch.float16.*DTYPES"), ("FEATURES = ()", ValueError, "FEATURES")],
)
def test_a_file_that_cannot_serve_is_told_what_to_add(own, line, error, advice):
    model = tiny()
    model.set_attn_implementation(own(SQUARE_FILE + line))
    with pytest.raises(error, match=advice):
        logits(model, batch())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "my_flash"}, "takes 'flash'"),
        ({"name": "exercises/mine.py"}, "goes in file="),
        ({"version": "v99"}, "version is 'v99'"),
        ({"version": "v7", "file": "mine.py"}, "only one"),
        ({"file": "absent.py"}, "no file absent.py"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        register(**arguments)


def test_without_the_extra_the_error_names_it():
    program = "import sys; sys.modules['torch'] = None; import attn_numba.integrations.transformers"
    assert (
        "the extra `models`" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
