"""Run a rung or a backward pass on either device, and hold its results to the oracle."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from attn_numba import fitting, reference, reference_gradients
from attn_numba.backward import PASSES
from attn_numba.gpu.view import View
from attn_numba.ladder import VERSIONS
from attn_numba.problem import BackwardTensors, Problem, Tensors
from tests.inputs import assert_right, assert_right_gradients, assert_right_lse, gradient_for
from tests.kernels.layouts import offset_of

SMALLEST, LARGEST = -(2**31), 2**31 - 1


def contiguous(shape, dtype):
    """Every bit is set, which is NaN in every type."""
    return np.full(shape, -1, f"i{np.dtype(dtype).itemsize}").view(dtype)


def in_a_cache(shape, dtype):
    """Length before heads, and with NaN before and after the rows, between the heads, and beyond each row's end."""
    batch, heads, length, dim = shape
    return contiguous((batch, length + 140, heads + 1, dim + 16), dtype)[:, 3:-137, 1:, 8:-8].swapaxes(1, 2)


def placed(device, view):
    """A view of a larger array, laid out on the device just as it is here."""
    if device.name == "cpu":
        return view
    memory = View.of(device.to_device(view.base))
    return View(memory.pointer + offset_of(view), view.shape, view.strides, view.dtype, memory.owner)


def with_bad_padding(k, v, kv_starts=None, kv_ends=None):
    """Copies with NaN and infinities in place of all the keys outside the ranges."""
    real = reference.Visibility(False, kv_starts, kv_ends).without_padding(np.ones(k.shape, bool))
    bad = np.random.default_rng(3).choice([np.nan, np.inf, -np.inf], (2, *k.shape)).astype(k.dtype)
    return np.where(real, k, bad[0]), np.where(real, v, bad[1])


class Checker:
    """Its inputs and results are NumPy arrays. They are float32 for bfloat16, which NumPy cannot hold."""

    def __init__(self, device, version, dtype="float16", layout=contiguous, may_copy=True):
        self.device, self.version, self.dtype, self.layout, self.may_copy = device, version, dtype, layout, may_copy
        self.storage = np.dtype(np.uint16 if dtype == "bfloat16" else dtype)

    def forward(self, q, k, v, scale=None, causal=False, lse=True, **ranges):
        q, k, v = map(self._rounded, (q, k, v))
        k, v = with_bad_padding(k, v, **ranges)
        results = [self.layout(q.shape, self.storage)] + [contiguous(q.shape[:3], np.float32)] * lse
        out, *sums = self._run(
            lambda arrays, **more: VERSIONS[self.version].execute(
                self.device, self._problem(q, k, v, scale, causal, ranges), Tensors(*arrays, **more)
            ),
            [self._stored(x) for x in (q, k, v)],
            results,
            ranges,
        )
        assert_right(out, q, k, v, scale, causal, self.dtype, **ranges)
        if lse:
            assert_right_lse(sums[0], q, k, scale, causal, **ranges)
        return out, *sums

    def backward(self, q, k, v, scale=None, causal=False, deterministic=False, **ranges):
        """From the oracle's forward pass."""
        grad, q, k, v = map(self._rounded, (gradient_for(q), q, k, v))
        k, v = with_bad_padding(k, v, **ranges)
        out, lse = self._rounded(reference.exact(q, k, v, scale, causal, **ranges)), contiguous(q.shape[:3], np.float32)
        lse[...] = reference_gradients.exact_lse(q, k, scale, causal, **ranges)
        gradients = self._run(
            lambda arrays, **more: PASSES[self.version].execute(
                self.device,
                self._problem(q, k, v, scale, causal, ranges),
                BackwardTensors(*arrays, **more),
                deterministic,
            ),
            [*map(self._stored, (grad, q, k, v, out)), lse],
            [self.layout(x.shape, self.storage) for x in (q, k, v)],
            ranges,
        )
        assert_right_gradients(gradients, grad, q, k, v, scale, causal, self.dtype, **ranges)
        assert not any(gradient[~np.isfinite(k)].any() for gradient in gradients[1:]), "padding has a gradient"
        return gradients

    def _problem(self, q, k, v, scale, causal, ranges):
        return replace(Problem.of(q, k, v, scale, causal), dtype=self.dtype, ranged=bool(ranges))

    def _run(self, execute, inputs, results, ranges):
        spaced = {name: placed(self.device, np.int32(values).repeat(2)[::2]) for name, values in ranges.items()}
        arrays = [placed(self.device, view) for view in (*inputs, *results)]
        with patch.object(fitting, "repack", wraps=fitting.repack) as repack:
            execute(arrays, **spaced)
        assert self.may_copy or not repack.called, "an array was copied"
        assert [finding for report in getattr(self.device, "reports", ()) for finding in report.findings] == []
        return [self._fetched(view, array) for view, array in zip(results, arrays[len(inputs) :], strict=True)]

    def _rounded(self, x):
        return reference.rounded(x.astype(np.float32), self.dtype) if self.dtype == "bfloat16" else x.astype(self.dtype)

    def _stored(self, x):
        view = self.layout(x.shape, self.storage)
        view[...] = x.view(np.uint32) >> 16 if self.dtype == "bfloat16" else x
        return view

    def _fetched(self, view, array):
        if self.device.name == "gpu":
            view.base[...] = self.device.to_host(array.owner)
        result = view.copy()
        view[...] = contiguous(view.shape, view.dtype)
        assert (view.base == -1).all(), "something beside the result was written"
        return (result.astype(np.uint32) << 16).view(np.float32) if result.dtype == np.uint16 else result


def awkward_ranges(n_k):
    """Starts and ends, by name: whole, inside, one key, empty, reversed, negative and too large."""
    pairs = [
        (0, n_k),
        (n_k // 3, n_k - 3),
        (n_k - 1, n_k),
        (5, 5),
        (9, 2),
        (SMALLEST, -1),
        (-7, LARGEST),
        (LARGEST, n_k),
    ]
    return dict(zip(("kv_starts", "kv_ends"), zip(*pairs, strict=True), strict=True))
