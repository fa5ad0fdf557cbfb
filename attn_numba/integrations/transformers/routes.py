"""The ways from a layer to the kernels: straight, or in pieces for kernels that lack a feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import pad

from attn_numba import ladder
from attn_numba.dtypes import dtype_name
from attn_numba.integrations import pytorch
from attn_numba.integrations.transformers.masks import VisibleKeys

Route = Callable[[Tensor, Tensor, Tensor, VisibleKeys, float | None], Tensor]  # q, k, v, the mask and the scale


def of_version(version: str) -> Route:
    ladder.check_version(version)
    if version == "auto" or "key ranges" in ladder.VERSIONS[version].features:
        return partial(_straight, version)

    def kernels(q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None) -> Tensor:
        return _straight(version, q, k, v, VisibleKeys(causal, k.shape[2]), scale)

    return _InPieces(ladder.VERSIONS[version], kernels, 'register version="auto"').route


def of_file(path: str | PathLike[str]) -> Route:
    return _InPieces(ladder.from_file(Path(path)), pytorch.from_file(path), "handle it and add it to DTYPES").route


def _straight(version: str, q: Tensor, k: Tensor, v: Tensor, keys: VisibleKeys, scale: float | None) -> Tensor:
    return pytorch.attention(q, k, v, keys.causal, scale, version, "auto", False, keys.starts, keys.ends)


@dataclass(frozen=True)
class _InPieces:
    """Kernels that take no key ranges, and perhaps only equal lengths and equal numbers of heads."""

    rung: ladder.Rung
    kernels: Callable[[Tensor, Tensor, Tensor, bool, float | None], Tensor]
    for_another_type: str  # advice

    @property
    def route(self) -> Route:
        """The pieces' sizes are read on the host, so the compiler and its CUDA graphs have to leave them out."""
        return torch.compiler.disable(self._batch)

    def _batch(self, q: Tensor, k: Tensor, v: Tensor, keys: VisibleKeys, scale: float | None) -> Tensor:
        causal = keys.causal and q.shape[2] > 1  # a lone query is the last, and sees every key
        self._check(q, causal)
        if "grouped heads" not in self.rung.features and (group := q.shape[1] // k.shape[1]) > 1:
            k, v = k.repeat_interleave(group, 1), v.repeat_interleave(group, 1)
        spans = keys.spans or [(0, k.shape[2])]
        if len(set(spans)) == 1:
            spans = spans[:1]  # one call serves the whole batch
        pieces = zip(*(x.chunk(len(spans)) for x in (q, k, v)), spans, strict=True)
        return torch.cat([self._piece(q, k[:, :, a:b], v[:, :, a:b], causal, scale) for q, k, v, (a, b) in pieces])

    def _piece(self, q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None) -> Tensor:
        n_q, n_k = q.shape[2], k.shape[2]
        if n_k == 0:
            return torch.zeros_like(q)
        if causal and n_q > n_k:  # the first rows are padding, and see no key
            return pad(self._piece(q[:, :, -n_k:], k, v, causal, scale), (0, 0, n_q - n_k, 0))
        if n_q == n_k or "unequal lengths" in self.rung.features:
            return self.kernels(q, k, v, causal, scale)
        if n_q > n_k:
            return torch.cat([self._piece(rows, k, v, causal, scale) for rows in q.split(n_k, 2)], 2)
        # Rows of zeros in front make it square, and leave the real rows on their diagonal.
        return self.kernels(pad(q, (0, 0, n_k - n_q, 0)), k, v, causal, scale)[:, :, -n_q:]

    def _check(self, q: Tensor, causal: bool) -> None:
        name, dtypes = self.rung.name, self.rung.dtypes
        if dtype_name(q) not in dtypes and not torch.is_autocast_enabled(q.device.type):
            raise TypeError(
                f"the model is {dtype_name(q)}, and {name} takes {' or '.join(dtypes)}: "
                f"load the model with dtype=torch.{dtypes[-1]}, or {self.for_another_type}"
            )
        if causal and "causal" not in self.rung.features:
            raise ValueError(f"this model's attention is causal: handle that in {name}, and add 'causal' to FEATURES")
