"""Restore `np.row_stack`: NumPy 2.5 removed it, and numba-cuda 0.30 looks it up at the first compile."""

import numpy as np

vars(np).setdefault("row_stack", np.vstack)
