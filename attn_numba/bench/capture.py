"""A real model's own Q, K and V on a real text, for the suite `real`.

`python -m attn_numba.bench.capture FILE.npz [MODEL]` saves them, for a machine that cannot reach the model.
"""

import argparse
import io
import math
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from attn_numba.bench.results import Point
from attn_numba.bench.suites import SUITES
from attn_numba.device import UnavailableError
from attn_numba.problem import Problem
from attn_numba.system import write_whole
from attn_numba.workshop import PACKAGE

TEXT = PACKAGE / "integrations" / "gpt" / "text.txt"
_TOKENS, _LAYERS = 1024, 4
_ROWS_TO_FILL_A_CARD = 32 * 12 * 1024


class Capture(NamedTuple):
    model: str
    layers: list[int]
    scales: list[float]
    q: np.ndarray  # (layer, heads, length, dim), in float16
    k: np.ndarray
    v: np.ndarray

    @property
    def points(self) -> list[Point]:
        """One for each layer, with the sequence repeated over the batch."""
        _, heads, length, dim = self.q.shape
        shape = math.ceil(_ROWS_TO_FILL_A_CARD / (heads * length)), heads, length, dim
        return [
            Point(shape, True, kv_heads=self.k.shape[1], scale=scale, layer=layer)
            for layer, scale in zip(self.layers, self.scales, strict=True)
        ]

    def of_layer(self, layer: int) -> list[np.ndarray]:
        return [array[self.layers.index(layer)] for array in (self.q, self.k, self.v)]


def obtain(model: str) -> Capture:
    """From a saved `.npz` file, or else by running the model of that name or in that folder."""
    return _load(Path(model)) if model.lower().endswith(".npz") else _run(model)


def _load(path: Path) -> Capture:
    try:
        with np.load(path) as file:
            q, k, v = (file[name].astype(np.float16) for name in "qkv")
            capture = Capture(str(file["model"]), file["layers"].tolist(), file["scales"].tolist(), q, k, v)
        Problem.of(q, k, v)
        if len(capture.points) != len(q) or q.shape[2] != k.shape[2]:
            raise ValueError("its arrays do not go together")
    except OSError as error:
        raise UnavailableError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise UnavailableError(f"{path} is not a file that `python -m attn_numba.bench.capture` saved.") from None
    return capture


def _run(name: str) -> Capture:
    """On the CPU, in float32, through an attention that notes its inputs and passes them on to PyTorch's."""
    try:
        import torch
        import transformers
        from transformers.integrations.sdpa_attention import sdpa_attention_forward
    except ImportError:
        raise UnavailableError(
            "Running a model needs PyTorch and Transformers, which are the extra `models`: see docs/setup.md."
        ) from None
    seen: list[tuple[Any, ...]] = []

    def noting(module: Any, q: Any, k: Any, v: Any, *args: Any, **options: Any) -> Any:
        seen.append((options.get("scaling") or q.shape[3] ** -0.5, *(array[0].half().numpy() for array in (q, k, v))))
        return sdpa_attention_forward(module, q, k, v, *args, **options)

    transformers.AttentionInterface.register("attn_numba_capture", noting)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModel.from_pretrained(name, attn_implementation="attn_numba_capture").float()
    except (OSError, ValueError) as error:
        raise UnavailableError(
            f"Cannot load the model {name}: {str(error).splitlines()[0]} Give --model a folder that holds it, or a "
            "file that `python -m attn_numba.bench.capture` saved on another machine."
        ) from None
    length = min(_TOKENS, getattr(model.config, "max_position_embeddings", _TOKENS))
    tokens = tokenizer(TEXT.read_text(encoding="utf-8"), truncation=True, max_length=length, return_tensors="pt")
    with torch.no_grad():
        model(tokens["input_ids"], use_cache=False)
    if not seen:
        raise UnavailableError(f"{name} does not call Transformers' attention interface, so its inputs cannot be seen.")
    layers = sorted({round(place) for place in np.linspace(0, len(seen) - 1, _LAYERS).tolist()})
    scales, *arrays = zip(*(seen[layer] for layer in layers), strict=True)
    return Capture(name, layers, list(map(float, scales)), *map(np.stack, arrays))


def main() -> None:
    parser = argparse.ArgumentParser(description="Save a model's Q, K and V for `attn bench --suite real --model`.")
    parser.add_argument("file", type=Path, help="where to save them, as .npz")
    parser.add_argument("model", nargs="?", default=SUITES["real"].model, help="its name on Hugging Face, or a folder")
    options = parser.parse_args()
    if options.file.suffix.lower() != ".npz" or not options.file.parent.is_dir():
        parser.error(f"{options.file} has to end in .npz, and lie in a folder that exists")
    try:
        capture = _run(options.model)
    except UnavailableError as error:
        parser.error(str(error))
    np.savez(saved := io.BytesIO(), **capture._asdict())
    write_whole(options.file, saved.getvalue())
    print(f"Saved layers {', '.join(map(str, capture.layers))} of {capture.model} in {options.file}.")


if __name__ == "__main__":
    main()
