"""Numba's host side on the simulator: what stands in for each of its functions and objects."""
