"""Filling the compiler's cache on all cores before a run, since each kernel takes seconds."""

import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from attn_numba import ladder
from attn_numba.bench import passes
from attn_numba.bench.suites import Suite
from attn_numba.cards import Card
from attn_numba.device import Device
from attn_numba.gpu import cubins
from attn_numba.kernels import numba_internals
from attn_numba.problem import Problem, Tensors
from attn_numba.sim.runtime.dry_run import DryRun, dry_run
from attn_numba.system import usable_cores

_FEW_CORES = 2  # with no more, starting the processes takes about as long as they save


def on_all_cores(function: Callable[[Any], None], jobs: Iterable[Any]) -> None:
    with ProcessPoolExecutor(min(usable_cores(), 16), mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(function, jobs))


def compile_launches(execute: Callable[[Device, Problem, Tensors], None], problem: Problem, card: Card) -> None:
    for kernel, args in dry_run(execute, problem, card).kernels.items():
        cubins.get(kernel, numba_internals.argument_types(kernel, args), card.capability)


def compile_versions(suite: Suite, card: Card) -> None:
    """The suite's forward kernels. Many points share theirs, and each is a job once."""
    if usable_cores() <= _FEW_CORES:
        return
    jobs, device = {}, DryRun(card)
    for point, name in product(suite.points, suite.versions):
        rung = ladder.VERSIONS[name]
        if suite.takes_part(name, point) and rung.source.suffix == ".py" and not rung.obstacle(point.problem, device):
            for place, kernel in enumerate(_kernels_of(name, point.problem, card)):
                jobs[kernel] = name, point.problem, place  # another process cannot be sent the kernel itself
    if len(jobs) > 1:
        on_all_cores(partial(_compile_kernel, card), list(jobs.values()))


def _kernels_of(name: str, problem: Problem, card: Card) -> list[tuple[Any, tuple[Any, ...]]]:
    """Each with the types of its arguments."""
    kernels = dry_run(partial(_with_ranges, ladder.VERSIONS[name]), problem, card).kernels
    return [(kernel, numba_internals.argument_types(kernel, args)) for kernel, args in kernels.items()]


def _compile_kernel(card: Card, job: tuple[str, Problem, int]) -> None:
    name, problem, place = job
    cubins.get(*_kernels_of(name, problem, card)[place], card.capability)


def _with_ranges(rung: ladder.Rung, device: Device, problem: Problem, tensors: Tensors) -> None:
    bounds = device.empty((problem.batch,), np.int32) if problem.ranged else None
    rung.execute(device, problem, tensors._replace(kv_starts=bounds, kv_ends=bounds))


def compile_passes(suite: Suite, card: Card) -> None:
    """The suite's backward passes, and the forward pass that they start from."""
    if len(suite.points) > 1 and usable_cores() > _FEW_CORES:
        kinds = {(point.causal, point.shape[3]): point.cut_to(1024).problem for point in suite.points}
        names = [*passes.names(suite.versions), None]
        on_all_cores(partial(_compile_pass, card), [(name, problem) for problem in kinds.values() for name in names])


def _compile_pass(card: Card, job: tuple[str | None, Problem]) -> None:
    """No name stands for the forward pass. Before v7, that is quick to compile."""
    (name, problem), device = job, DryRun(card)
    if name is None:
        rung = ladder.RUNGS["v8" if ladder.RUNGS["v8"].runs_on(card.capability) else "v7"]
        if not rung.obstacle(problem, device):
            compile_launches(partial(_with_lse, rung), problem, card)
    elif not passes.BY_NAME[name].obstacle(problem, device):
        compile_launches(partial(passes.on_new_arrays, passes.BY_NAME[name]), problem, card)


def _with_lse(rung: ladder.Rung, device: Device, problem: Problem, tensors: Tensors) -> None:
    rung.execute(device, problem, tensors._replace(lse=device.empty(problem.q_shape[:3], np.float32)))
