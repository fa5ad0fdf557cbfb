"""The workshop's attention, or a file of your own, inside a model from Hugging Face's Transformers.

Transformers looks up two functions by one name. It calls the mask function once for each forward pass (`masks.py`), and
hands the result to the attention function in every layer (`layers.py`).
"""

import re
from functools import partial
from os import PathLike

try:
    import torch
    from transformers import AttentionInterface, AttentionMaskInterface
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"this needs PyTorch and Transformers, the extra `models`, and {error.name} is missing: "
        "install them with `pip install torch transformers`",
        name=error.name,
    ) from error

from attn_numba.integrations.transformers import layers, masks, routes

__all__ = ["register"]

_RESERVED = ("eager", "sdpa", "flash", "flex_attention", "paged")  # Transformers looks for these inside a name


def register(name: str = "attn_numba", *, version: str = "auto", file: str | PathLike[str] | None = None) -> str:
    """Make `attn_implementation=name` select the workshop's attention, and return the name.

    Args:
        name: what to call it. Registering a name again replaces it, in models that are already loaded too.
        version: as for `attention()`.
        file: your own kernels instead, in a file that defines `attention(q, k, v, out, scale, causal)`. It is read now.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        raise ValueError(f"name is {name!r}: use letters, digits, '_', '.' and '-'. A file goes in file=")
    if reserved := [word for word in _RESERVED if word in name]:
        raise ValueError(f"name is {name!r}, and Transformers takes {reserved[0]!r} to mean its own: choose another")
    if file is not None and version != "auto":
        raise ValueError(f"version is {version!r} and file is {str(file)!r}: give only one of them")
    route = routes.of_version(version) if file is None else routes.of_file(file)
    AttentionInterface.register(name, partial(layers.attend, route))
    AttentionMaskInterface.register(name, masks.visible_keys)  # without one, Transformers drops the padding mask
    return name
