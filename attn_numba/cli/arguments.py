"""The arguments that several commands take."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import TYPE_CHECKING

from attn_numba.cli.errors import UsageError

if TYPE_CHECKING:
    from attn_numba.course.task import Exercise

_MAX_ELEMENTS = 2**35  # in each of q, k and v: 64 GiB


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


def exercises_named(names: list[str]) -> list[Exercise]:
    from attn_numba.course.workspace import catalogue

    try:
        return list(dict.fromkeys(map(catalogue.find, names)))
    except ValueError as error:
        raise UsageError(str(error)) from None


def parse_shape(text: str) -> tuple[int, int, int, int]:
    found = re.fullmatch(r"\s*[x×,]\s*".join([r"([1-9][0-9]{0,9})"] * 4), text.strip().lower())
    if not found:
        raise UsageError(f"--shape is {text!r}: give batch, heads, length and dim, each 1 or more, as in 1x12x4096x64.")
    batch, heads, length, dim = map(int, found.groups())
    if batch * heads * length * dim > _MAX_ELEMENTS:
        raise UsageError(f"--shape is {text}: that is more than the limit of {_MAX_ELEMENTS:,} elements.")
    return batch, heads, length, dim
