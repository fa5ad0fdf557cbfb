"""The mask function: what Transformers knows of a forward pass's mask, as one range of keys for each sequence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import torch
from torch import Tensor
from transformers.masking_utils import bidirectional_mask_function, causal_mask_function, sdpa_mask
from transformers.utils.import_utils import is_tracing

USE_SDPA = 'load the model with attn_implementation="sdpa"'


def refusal(what: str, instead: str = USE_SDPA) -> str:
    return f"attn_numba's attention cannot do {what}. Instead, {instead}."


@dataclass
class VisibleKeys:
    """What the layers get as their mask. It is not a tensor, so that no model can take it for one and carry on."""

    causal: bool
    n_k: int
    starts: Tensor | None = None  # kv_starts and kv_ends, as `attention()` takes them
    ends: Tensor | None = None
    windowed: bool = False  # the model has a window, which was found to hide none of these keys

    ndim = 4  # to Transformers, a mask that is already prepared

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Each sequence's start and end, on the host. Only the first layer that asks waits for the device."""
        starts, ends = (None if bounds is None else bounds.tolist() for bounds in (self.starts, self.ends))
        batch = len(starts or ends or ())
        return list(zip(starts or [0] * batch, ends or [self.n_k] * batch, strict=True))

    @classmethod
    def __torch_function__(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        raise ValueError(_OWN_ARITHMETIC)

    def __getitem__(self, index: Any) -> NoReturn:
        raise ValueError(_OWN_ARITHMETIC)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"the mask has no {name!r}: {_OWN_ARITHMETIC}")


_OWN_ARITHMETIC = refusal("a model that computes with the mask itself", "load it without attn_implementation=")
_HOLES = refusal(
    "an attention_mask with holes, where padding lies between a sequence's tokens",
    f'pad on one side, which for generate() is the left (padding_side="left" in the tokenizer), or {USE_SDPA}',
)
_TOO_SHORT = refusal("an attention_mask that ends before the last token", "let it cover the cache and the new tokens")


def visible_keys(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = causal_mask_function,
    attention_mask: Tensor | VisibleKeys | None = None,
    local_size: int | None = None,
    allow_is_causal_skip: bool = False,
    allow_is_bidirectional_skip: bool | None = None,
    use_vmap: bool = False,
    device: torch.device | str = "cpu",
    **unused: Any,
) -> VisibleKeys | None:
    """The parameters are those of Transformers' `sdpa_mask`. The offsets are the first query's and key's positions."""
    if isinstance(attention_mask, VisibleKeys):
        return attention_mask  # with a static cache, generate() has been here already, before the compiled call
    if attention_mask is not None and attention_mask.ndim != 2:
        raise ValueError(refusal(f"a {attention_mask.ndim}-D attention_mask", f"pass a 2-D one, or {USE_SDPA}"))
    causal = allow_is_bidirectional_skip is None and mask_function is not bidirectional_mask_function
    plain = causal_mask_function if causal else bidirectional_mask_function

    # Transformers allows a skip only if it has laid nothing over the plain mask but, at most, a window.
    window_only = local_size is not None and (allow_is_causal_skip or allow_is_bidirectional_skip)
    if mask_function is not plain and not (window_only and kv_offset + max(q_length, kv_length) <= (local_size or 0)):
        sizes = batch_size, q_length, kv_length, q_offset, kv_offset
        common = {"attention_mask": attention_mask, "allow_is_causal_skip": False, "device": device}
        asked = sdpa_mask(*sizes, mask_function=mask_function, use_vmap=use_vmap, **common)
        _require((asked == sdpa_mask(*sizes, mask_function=plain, **common)).all(), _pattern(local_size, use_vmap))

    keys = VisibleKeys(causal, kv_length, windowed=local_size is not None)
    if causal:
        # The keys end with the last query, which sets the diagonal. A static cache has empty places after that.
        # Padding on the right must not move this end, and need not: it comes after every real query.
        end = q_offset + q_length - kv_offset
        if isinstance(end, Tensor):
            keys.ends = end.to(torch.int32).expand(batch_size).contiguous()
        elif end < kv_length:
            keys.ends = torch.full((batch_size,), end, dtype=torch.int32, device=device)
        elif end > kv_length:
            raise ValueError(f"there are {end} tokens, and the cache or the attention_mask has room for {kv_length}")
    if attention_mask is not None:
        real = attention_mask[:, kv_offset : kv_offset + kv_length].bool()
        _hide_padding(keys, real, end if causal else kv_length)
    return None if allow_is_bidirectional_skip and keys.ends is None and not keys.windowed else keys


def _hide_padding(keys: VisibleKeys, real: Tensor, end: int | Tensor) -> None:
    """`real` is (batch, keys), and false for padding. A batch with none costs one small kernel and one wait."""
    width = real.shape[1]
    if width < keys.n_k:
        _require(end <= width, _TOO_SHORT)
    if not is_tracing(real) and real.all():
        return
    seen = real.cumsum(1, dtype=torch.int32)
    keys.starts = (seen == 0).sum(1, dtype=torch.int32)
    ends = keys.starts + seen[:, -1]
    last_seen = (seen < seen[:, -1:]).sum(1)  # the place of the last real token, or 0 if there is none
    _require((last_seen < ends).all(), _HOLES)
    if not keys.causal:
        keys.ends = ends


def _pattern(local_size: int | None, custom: bool) -> str:
    if custom:
        return refusal("an arbitrary mask, such as this model makes with or_mask_function or and_mask_function")
    others = "packed sequences (position_ids that start again) or blocks of tokens that see each other"
    if local_size is None:
        return refusal(others, f"give each sequence a row of the batch, or {USE_SDPA}")
    return refusal(
        f"a sliding window or chunked attention that hides keys (this model's size is {local_size}), nor {others}",
        f"keep each row of the batch to one sequence of at most {local_size} tokens, or {USE_SDPA}",
    )


def _require(condition: bool | Tensor, message: str) -> None:
    """A compiled program or a CUDA graph cannot wait for the answer, so there the device stops, and names the cause."""
    if isinstance(condition, Tensor) and is_tracing(condition):
        torch._assert_async(condition, message.partition(" Instead")[0])  # on a GPU, it has to be under 255 bytes
    elif not condition:
        raise ValueError(message)
