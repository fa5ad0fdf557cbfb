"""The attention function, which every layer calls. It refuses what the kernels cannot do, and runs the rest."""

from typing import Any

import torch
from torch import Tensor
from transformers.utils import output_capturing

from attn_numba.integrations.transformers.masks import USE_SDPA, VisibleKeys, refusal
from attn_numba.integrations.transformers.routes import Route

_USE_EAGER = 'load the model with attn_implementation="eager"'
_ONE_A_ROW = "give each sequence a row of the batch"

_REFUSED = {
    "softcap": ("soft-capping", _USE_EAGER),
    "output_attentions": ("returning the attention weights, which it never stores", _USE_EAGER),
    **dict.fromkeys(("s_aux", "sinks"), ("attention sinks", _USE_EAGER)),
    **dict.fromkeys(("position_bias", "alibi", "alibi_slopes"), ("a position bias or ALiBi", _USE_EAGER)),
    **dict.fromkeys(("head_mask", "layer_head_mask"), ("a head mask", "zero those heads in the output projection")),
    **dict.fromkeys(("cu_seq_lens_q", "cu_seq_lens_k", "seq_idx"), ("packed sequences", _ONE_A_ROW)),
}

# A model hands its layers every keyword that it was given. These are meant for its other parts.
_HARMLESS = {
    *("position_ids", "cache_position", "token_type_ids", "use_cache", "encoder_hidden_states"),
    *("return_dict", "output_hidden_states", "output_router_logits", "logits_to_keep"),
    *("labels", "shift_labels", "num_items_in_batch", "ignore_index", "interpolate_pos_encoding"),
    *("max_length_q", "max_length_k"),  # which mean nothing without cu_seq_lens
}


def attend(
    route: Route,
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any = None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    **keywords: Any,
) -> tuple[Tensor, None]:
    """From (batch, heads, length, dim) to (batch, length, heads, dim). The None stands for the attention weights."""
    _check_keywords(dropout, keywords)
    if value.shape[-1] != query.shape[-1]:
        raise ValueError(refusal(f"V of another dim ({value.shape[-1]}) than Q and K ({query.shape[-1]})"))
    n_q, keys = query.shape[2], attention_mask
    if keys is None:
        causal = n_q > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal)
        if causal:  # with no mask, Transformers means the first query to see only the first key
            key, value = key[:, :, :n_q], value[:, :, :n_q]
            if key.shape[2] < n_q:
                raise ValueError(refusal("causal attention with no mask and more queries than keys"))
        keys = VisibleKeys(bool(causal), key.shape[2])
    elif not isinstance(keys, VisibleKeys):
        what = f"a ready-made {len(keys.shape)}-D or arbitrary attention_mask, which may hold a position bias"
        raise ValueError(refusal(what, f"pass the tokenizer's 2-D mask to the model, or {USE_SDPA}"))
    elif keys.n_k != key.shape[2] and (keys.causal or keys.ends is not None):
        raise ValueError(f"the mask was made for {keys.n_k} keys, and this layer has {key.shape[2]}")
    if sliding_window is not None and not keys.windowed and key.shape[2] > sliding_window:
        what = f"a sliding window that hides keys (sliding_window is {sliding_window}, with {key.shape[2]} keys)"
        raise ValueError(refusal(what, f"keep to {sliding_window} tokens, or {USE_SDPA}"))
    return route(query, key, value, keys, scaling).transpose(1, 2).contiguous(), None


def _check_keywords(dropout: float, keywords: dict[str, Any]) -> None:
    if dropout:
        instead = (
            "call model.eval(), or to train, set attention_dropout (or this model's name for it) to 0 in the config"
        )
        raise ValueError(refusal(f"dropout on the attention weights (dropout is {dropout})", instead))
    if _collects_weights():
        keywords["output_attentions"] = True
    for name, value in keywords.items():
        if value is not None and value is not False and name not in _HARMLESS:
            what, instead = _REFUSED.get(name, ("what an unknown keyword may ask", f"leave it out, or {USE_SDPA}"))
            raise ValueError(refusal(f"{what} ({name})", instead))


def _collects_weights() -> bool:
    """Some models, GPT-2 among them, do not pass `output_attentions` on. Only a private variable then tells of it."""
    collector = getattr(output_capturing, "_active_collector", None)
    if collector is None or torch.compiler.is_compiling():
        return False
    return "attentions" in (collector.get() or ())
