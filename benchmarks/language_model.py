"""A Llama on the workshop's attention and on SDPA: `python -m benchmarks.language_model`, with the extra `models`.

The model has Llama 3.2 1B's shape and random weights, in bfloat16. Each part runs the same tokens through both, and
once in float32 on SDPA. An error is the logits' root-mean-square distance from that run, relative to their size.
`--device cpu` runs a tiny model on the simulator, with no CUDA graph, to try this program. Its times mean nothing.
"""

import argparse
import copy
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

import torch
import transformers
from torch import Tensor

from attn_numba.integrations.transformers import register

FIELDS = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
SHAPES = {"cuda": (2048, 8192, 16, 32, 8), "cpu": (32, 32, 1, 2, 1)}
VOCABULARY = {"cuda": 128256, "cpu": 64}
ROUNDS = {"cuda": 5, "cpu": 1}
MOST_ERROR = 2  # times SDPA's


class Part(NamedTuple):
    name: str
    batch: int
    cached: int  # keys in the cache at the start
    rows: int = 1  # new tokens of each sequence in a step
    steps: int = 8
    padded: bool = False  # on the left, by up to 7/8 of the length
    graph: bool = False  # a static cache, and one CUDA graph for every step

    def shrunk(self) -> "Part":
        return self._replace(batch=2, cached=min(self.cached, 8), rows=min(self.rows, 8), steps=min(self.steps, 2))


PARTS = (
    Part("prefill", 1, 0, rows=8192, steps=1),
    Part("prefill, left-padded", 8, 0, rows=2048, steps=1, padded=True),
    Part("decoding", 1, 128),
    Part("decoding", 4, 32768),
    Part("decoding, left-padded", 8, 4096, padded=True),
    # Last, since a capture that fails can spoil what follows.
    Part("decoding, CUDA graph", 1, 128, steps=32, graph=True),
    Part("decoding, CUDA graph", 4, 32768, graph=True),
    Part("decoding, CUDA graph, left-padded", 8, 4096, steps=32, padded=True, graph=True),
)


class Trial:
    """One part, on one model and one attention. Every trial of a part has the same tokens and the same cache."""

    def __init__(self, model: transformers.PreTrainedModel, implementation: str, part: Part) -> None:
        self.model, self.implementation, self.part = model, implementation, part
        device, length = model.device, part.cached + part.rows * part.steps
        torch.manual_seed(1)
        self.tokens = torch.randint(model.config.vocab_size, (part.steps, part.batch, part.rows), device=device)
        self.room = -(-length // 64) * 64  # of a static cache
        padding = torch.linspace(0, 7 / 8 * (part.cached or part.rows) * part.padded, part.batch).long()
        self.mask = (torch.arange(self.room) >= padding[:, None]).to(device) if part.padded else None
        self.new_tokens = part.batch * part.rows * part.steps - (0 if part.cached else int(padding.sum()))
        self.static = transformers.StaticCache(model.config, self.room) if part.graph else None
        self.replay: Callable[[Tensor], Tensor] | None = None

    def fill_cache(self) -> None:
        """With random keys and values. The keys are large, so that a query picks out a few and a wrong one shows."""
        model, config, part = self.model, self.model.config, self.part
        if self.static is not None:
            self.static.reset()
        self.cache = transformers.DynamicCache() if self.static is None else self.static
        torch.manual_seed(2)
        shape = 2, part.batch, config.num_key_value_heads, part.cached, config.head_dim
        for layer in range(config.num_hidden_layers if part.cached else 0):
            k, v = torch.randn(shape, dtype=torch.bfloat16, device=model.device)
            self.cache.update((3 * k).to(model.dtype), v.to(model.dtype), layer)

    def step(self, tokens: Tensor) -> Tensor:
        mask = self.mask
        if mask is not None and self.static is None:
            mask = mask[:, : self.cache.get_seq_length() + self.part.rows]
        return self.model(tokens, mask, None, self.cache, logits_to_keep=1).logits

    def capture(self) -> None:
        self.model.set_attn_implementation(self.implementation)
        self.fill_cache()
        given, graph, stream = self.tokens[0].clone(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.step(given)  # whatever compiles does so now
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            logits = self.step(given)

        def replay(tokens: Tensor) -> Tensor:
            given.copy_(tokens)
            graph.replay()
            return logits.clone()

        self.replay = replay

    def run(self) -> tuple[Tensor, float]:
        """The last token's logits in every step, and the tokens per second."""
        self.model.set_attn_implementation(self.implementation)
        self.fill_cache()
        wait = torch.get_device_module(self.model.device).synchronize
        wait()
        start = time.perf_counter()
        logits = [(self.replay or self.step)(tokens) for tokens in self.tokens]
        wait()
        seconds = time.perf_counter() - start
        return torch.stack(logits).float(), self.new_tokens / seconds


def compare(model: transformers.PreTrainedModel, exact_model: transformers.PreTrainedModel, part: Part) -> bool:
    """Print a row of the table, and say whether the logits are right."""
    exact = Trial(exact_model, "sdpa", part).run()[0]
    trials = [Trial(model, implementation, part) for implementation in (register(), "sdpa")]
    if part.graph and model.device.type == "cuda":
        for trial in trials:
            trial.capture()
    # This first run is not timed. It meets every length that the later ones do, so neither has anything left to build.
    errors = [float((trial.run()[0] - exact).norm() / exact.norm()) for trial in trials]
    rounds = [[trial.run()[1] for trial in trials] for _ in range(ROUNDS[model.device.type])]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    right = errors[0] <= MOST_ERROR * errors[1]
    print(
        f"| {part.name} | {part.batch} × {part.cached or part.rows:,} | {ours:,.0f} | {theirs:,.0f} "
        f"| {ours / theirs:.2f}× | {errors[0]:.2%}{'' if right else ' WRONG'} | {errors[1]:.2%} |",
        flush=True,
    )
    return right


@torch.no_grad()
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=SHAPES, default="cuda")
    parser.add_argument("--only", default="", metavar="WORD", help="run only the parts with this in their name")
    options = parser.parse_args(arguments)
    device = options.device
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU. --device cpu tries the program on the simulator")
    if not (parts := [part for part in PARTS if options.only in part.name]):
        parser.error(f"no part has {options.only!r} in its name")

    shape = dict(zip(FIELDS, SHAPES[device], strict=True), vocab_size=VOCABULARY[device])
    config = transformers.LlamaConfig(**shape, max_position_embeddings=131072, tie_word_embeddings=True)
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    exact_model = copy.deepcopy(model).float()

    where = torch.cuda.get_device_name() if device == "cuda" else "The simulator"
    print(f"{where}, PyTorch {torch.__version__}, Transformers {transformers.__version__}\n")
    print("| Part | Batch × length | Tokens/s | SDPA's | Ratio | Error | SDPA's |\n|---|---|---|---|---|---|---|")
    right = True
    for part in parts:
        try:
            right &= compare(model, exact_model, part if device == "cuda" else part.shrunk())
        except Exception:
            print(f"| {part.name} | failed |", flush=True)
            traceback.print_exc(limit=-4)
            right = False
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
