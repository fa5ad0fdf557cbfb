"""The one table of element types."""

from typing import Any, NamedTuple

import numpy as np


class ElementType(NamedTuple):
    storage: np.dtype  # how its arrays reach a rung. NumPy has no bfloat16, so that travels as its bits.
    significant_bits: int
    ptx: str

    @property
    def bytes(self) -> int:
        return self.storage.itemsize


ELEMENT_TYPES = {
    "float16": ElementType(np.dtype("float16"), 11, "f16"),
    "bfloat16": ElementType(np.dtype("uint16"), 8, "bf16"),
    "float32": ElementType(np.dtype("float32"), 24, "f32"),
    "float64": ElementType(np.dtype("float64"), 53, "f64"),
}


def dtype_name(array: Any) -> str:
    return getattr(array.dtype, "name", None) or str(array.dtype).removeprefix("torch.")


def storage_type(name: str) -> np.dtype:
    return ELEMENT_TYPES[name].storage if name in ELEMENT_TYPES else np.dtype(name)
