"""The real GPU as a `Device`. Importing this starts no CUDA context."""

from attn_numba.gpu import foreign
from attn_numba.gpu.device import Gpu, tensors_of
from attn_numba.gpu.driver import CudaError, is_available, is_out_of_memory, why_unavailable
from attn_numba.gpu.launches import PreparedLaunch
from attn_numba.gpu.replay import CacheLayout, Replay
