"""The simulator behind the interface that it shares with the GPU."""

from attn_numba.sim.runtime.simulator import KernelFault, LaunchTooBig, Simulator

__all__ = ["KernelFault", "LaunchTooBig", "Simulator"]
