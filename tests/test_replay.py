"""Repeated calls with no GPU: tensors on the CPU pass for its own, and a mock driver notes what is launched."""

import ctypes
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba import attention, attention_backward, calls
from attn_numba.gpu import cubins, driver, launches, parameters
from attn_numba.gpu.foreign import PYTORCH
from attn_numba.problem import MAX_LENGTH

torch = pytest.importorskip("torch")

A100 = {"COMPUTE_CAPABILITY_MAJOR": 8, "COMPUTE_CAPABILITY_MINOR": 0, "MULTIPROCESSOR_COUNT": 108}


class MockDriver:
    def __init__(self):
        self.packed, self.thread = {}, threading.local()
        self.pack = parameters.for_numba

    def for_numba(self, *args):
        packed = self.pack(*args)
        self.packed[packed.address] = packed
        return packed

    def function(self, name):
        others = {"cuCtxGetCurrent", "cuCtxPushCurrent", "cuCtxPopCurrent", "cuTensorMapReplaceAddress"}
        launching = {"cuLaunchKernel": self.launch, "cuLaunchKernelEx": self.launch_with_attributes}
        assert name in {*launching, *others}
        return launching.get(name, lambda *args: 1)

    def launch_with_attributes(self, config, kernel, *rest):
        self.launch(kernel, [one.id.name for one in config.attrs], config.gridDimX, int(config.hStream), *rest)

    def launch(self, *args):
        time.sleep(0)  # as the real one does, it lets other threads run before it has read the parameters
        *configuration, pointers, _ = args
        packed = self.packed[pointers]
        addresses = {slot.address for slot in packed.slots}
        words = [(ctypes.c_int64.from_address(place).value, place in addresses) for place in packed._pointers[:-1]]
        self.thread.launched.append((configuration, words))

    def launches_of(self, function, *arrays, **options):
        """The kernels, grids and parameters of a call. An array's name or place stands for its address."""
        self.thread.launched = launched = []
        results = function(*arrays, **options)
        named = dict(enumerate((*arrays, *(results if isinstance(results, tuple) else [results])))) | options
        names = {x.data_ptr(): str(name) for name, x in named.items() if isinstance(x, torch.Tensor)}
        return [
            (configuration, [names.get(word, "workspace") if is_address else word for word, is_address in words])
            for configuration, words in launched
        ]

    def repeats(self, function, *arrays, **options):
        """Whether the call packs no parameters. Either way it must launch just what a first call would."""
        before = len(self.packed)
        launched = self.launches_of(function, *arrays, **options)
        repeated = len(self.packed) == before
        with mock.patch.object(calls, "_replays", {}):
            assert launched == self.launches_of(function, *arrays, **options)
        return repeated


@contextmanager
def mock_driver():
    fake = MockDriver()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cpu", False, raising=False)
        patch.setattr(torch.Tensor, "is_cuda", True, raising=False)
        patch.setattr(type(PYTORCH), "stream_finder", lambda self, ordinal: lambda: 7)
        patch.setattr(driver, "why_unavailable", lambda: None)
        patch.setattr(driver, "attribute", lambda ordinal, name: A100[name])
        patch.setattr(driver, "primary_context", lambda ordinal: 1)
        patch.setattr(driver, "function", fake.function)
        patch.setattr(cubins, "get", lambda kernel, types, capability: (kernel, types))
        resources = {"registers": 0, "static_shared_bytes": 0, "local_bytes": 0}
        patch.setattr(launches, "_load", lambda *code: SimpleNamespace(handle=code, **resources))
        patch.setattr(parameters, "for_numba", fake.for_numba)
        patch.setattr(calls, "_replays", {})
        yield fake


@pytest.fixture
def fake():
    with mock_driver() as one:
        yield one


def empty(*shape):
    return torch.empty(shape, dtype=torch.float16)


def lengths(batch):
    return torch.empty(batch, dtype=torch.int32)


LAYOUTS = {
    "concatenated": lambda *shape: empty(*shape),
    "sliced": lambda *shape: empty(*shape[:-2], 300, shape[-1])[..., : shape[-2], :],
    "length first": lambda *shape: empty(shape[-2], *shape[:-2], shape[-1]).movedim(0, -2),
    "wide rows": lambda *shape: empty(*shape[:-1], shape[-1] + 8)[..., :-8],
    "shared": lambda *shape: empty(*shape[-2:]).expand(shape),
}
layouts = st.sampled_from(list(LAYOUTS.values()))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    outer=st.sampled_from([(), (1,), (2,), (1, 1), (1, 2), (3, 2), (54, 2)]),
    n_q=st.sampled_from([1, 3, 16]),
    dim=st.sampled_from([32, 64]),
    ranges=st.sets(st.sampled_from(["kv_starts", "kv_ends"])),
    options=st.fixed_dictionaries({"causal": st.booleans(), "return_lse": st.booleans()}),
    scale=st.sampled_from([None, -0.5]),
    steps=st.lists(st.tuples(st.integers(1, 300), layouts, layouts), min_size=2, max_size=5),
)
def test_a_growing_cache_is_launched_as_a_first_call_would_be(outer, n_q, dim, ranges, options, scale, steps):
    q_outer, batch = (*outer[:-1], *(2 * heads for heads in outer[-1:])), outer[0] if len(outer) == 2 else 1
    with mock_driver() as fake:
        for step, (n_k, k_layout, v_layout) in enumerate(steps):
            arrays = empty(*q_outer, n_q, dim), k_layout(*outer, n_k, dim), v_layout(*outer, n_k, dim)
            more = {name: lengths(batch) for name in ranges}
            assert fake.repeats(attention, *arrays, scale=scale, **options, **more) == (step > 0)
        assert len(calls._replays) == 1


@pytest.mark.numba_cuda
def test_on_hopper_the_merge_alone_may_start_early(fake, monkeypatch):
    monkeypatch.setitem(A100, "COMPUTE_CAPABILITY_MAJOR", 9)
    for n in (5, 6):
        arrays = empty(2, 2, 1, 32), empty(2, 2, n, 32), empty(2, 2, n, 32)
        assert fake.repeats(attention, *arrays) == (n == 6)
    (first, _), ((_, attributes, _, stream), _) = fake.launches_of(attention, *arrays)
    assert not any(isinstance(part, list) for part in first)
    assert (attributes, stream) == (["CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION"], 7)


ODD = {
    "rows off their boundaries": lambda n: empty(2, 2, n, 36)[..., :32],
    "heads off their boundaries": lambda n: empty(2, 2, n * 32 + 1)[..., 1:].view(2, 2, n, 32),
    "a start off its boundary": lambda n: empty(4 * n * 32 + 1)[1:].view(2, 2, n, 32),
    "gaps in a row": lambda n: empty(2, 2, n, 64)[..., ::2],
}


@pytest.mark.parametrize("odd", ODD.values(), ids=ODD)
def test_a_cache_that_has_to_be_copied_is_not_patched(fake, odd):
    q = empty(2, 2, 1, 32)
    fake.repeats(attention, q, empty(2, 2, 4, 32), empty(2, 2, 4, 32))
    for n in (5, 6):
        for k, v in ((odd(n), empty(2, 2, n, 32)), (empty(2, 2, n, 32), odd(n))):
            assert [fake.repeats(attention, q, k, v) for _ in range(2)] == [False, True]
    assert fake.repeats(attention, q, empty(2, 2, 7, 32), empty(2, 2, 7, 32))


def test_the_odd_stride_of_a_single_key_is_not_taken_for_the_next_ones(fake):
    q, memory = empty(1, 32), empty(100)
    for n, repeats in ((1, False), (2, False), (1, True)):
        assert fake.repeats(attention, q, memory.as_strided((n, 32), (33, 1)), empty(n, 32)) == repeats


@pytest.mark.parametrize(("n_q", "dim", "version"), [(1, 20, "auto"), (17, 32, "auto"), (1, 32, "v7")])
def test_other_calls_are_repeated_only_at_their_own_length(fake, n_q, dim, version):
    for n, repeats in ((5, False), (6, False), (5, True)):
        assert fake.repeats(attention, empty(n_q, dim), empty(n, dim), empty(n, dim), version=version) == repeats


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"v": empty(2, 2, 6, 32)}, ValueError, "they need the same shape"),
        ({"v": empty(2, 2, 5, 32).bfloat16()}, TypeError, "v is bfloat16"),
        ({"k": None}, TypeError, "k is a NoneType"),
        (dict.fromkeys("kv", empty(32)), ValueError, r"k has shape \(32,\)"),
        (dict.fromkeys("kv", empty(2, 5, 32)), ValueError, "same number of axes"),
        (dict.fromkeys("kv", empty(1, 2, 5, 32)), ValueError, "k has batch 1"),
        (dict.fromkeys("kv", empty(2, 3, 5, 32)), ValueError, "k has 3 heads"),
        (dict.fromkeys("kv", empty(2, 2, 5, 64)), ValueError, "k has dim 64"),
        (dict.fromkeys("kv", empty(32).expand(2, 2, MAX_LENGTH + 1, 32)), ValueError, "the limit is"),
        ({"kv_ends": lengths(2).long()}, TypeError, "kv_ends is int64"),
        ({"kv_ends": lengths(3)}, ValueError, r"kv_ends has shape \(3,\)"),
        ({"kv_starts": [0, 0]}, TypeError, "kv_starts is a list"),
    ],
)
def test_a_wrong_call_is_still_refused_after_a_right_one(fake, changes, error, message):
    right = {"q": empty(2, 2, 1, 32), "k": empty(2, 2, 5, 32), "v": empty(2, 2, 5, 32), "kv_ends": lengths(2)}
    fake.launches_of(attention, **right)
    with pytest.raises(error, match=message):
        attention(**right | changes)


def test_a_cache_with_no_keys_launches_nothing(fake):
    q, cache = empty(2, 2, 1, 32), empty(2, 2, 5, 32)
    assert fake.launches_of(attention, q, cache, cache)
    assert not fake.launches_of(attention, q, cache[:, :, :0], cache[:, :, :0])
    out, lse = attention(q, cache[:, :, :0], cache[:, :, :0], return_lse=True)
    assert (out == 0).all()
    assert (lse == -torch.inf).all()


def test_key_ranges_are_swapped_and_never_taken_for_each_other(fake):
    for repeats in (False, True):
        grad, q, k, v, out = (empty(2, 2, 20, 32) for _ in range(5))
        lse, starts, ends = torch.empty(2, 2, 20), lengths(2), lengths(4)[::2]
        for ranges in ({}, {"kv_starts": starts}, {"kv_ends": starts}, {"kv_starts": starts, "kv_ends": ends}):
            assert fake.repeats(attention, q, k, v, **ranges) == repeats
            assert fake.repeats(attention_backward, grad, q, k, v, out, lse, **ranges) == repeats


def test_threads_with_caches_of_their_own_do_not_mix_their_lengths(fake):
    problems = [(empty(1, 2, 1, 32), empty(1, 2, n, 32), empty(1, 2, n, 32)) for n in range(1, 9)]
    expected = [fake.launches_of(attention, *problem) for problem in problems]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            launched = list(pool.map(lambda problem: fake.launches_of(attention, *problem), problems * 20))
    finally:
        sys.setswitchinterval(interval)
    assert launched == expected * 20
