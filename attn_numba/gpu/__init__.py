"""The real GPU as a `Device`. Importing this starts no CUDA context."""

from attn_numba.gpu import foreign
from attn_numba.gpu.device import Gpu
from attn_numba.gpu.driver import CudaError, is_available, why_unavailable
from attn_numba.gpu.launches import Launch

__all__ = ["CudaError", "Gpu", "Launch", "foreign", "is_available", "why_unavailable"]
