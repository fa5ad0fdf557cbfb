"""What the charts of benchmark runs call their kernels, and how each says whose figures it shows."""

from matplotlib.figure import Figure

from attn_numba.bench import Run
from attn_numba.ladder import RUNGS
from attn_numba.viz._render import style

_PEER_TITLES = {
    "numpy-cpu": "NumPy, on the CPU",
    "torch-unfused": "PyTorch, unfused",
    "sdpa-math": "SDPA math",
    "sdpa-efficient": "SDPA memory-efficient",
    "sdpa-flash": "SDPA FlashAttention-2",
    "sdpa-cudnn": "SDPA cuDNN",
}


def title(kernel: str) -> str:
    return f"{kernel}: {RUNGS[kernel].title}" if kernel in RUNGS else _PEER_TITLES.get(kernel, kernel)


def signed(figure: Figure, run: Run, method: str = "Median device time, cold L2.") -> Figure:
    style.caption(figure, f"{run.source}. {method}")
    return figure
