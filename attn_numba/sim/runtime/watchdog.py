"""How many blocks run at once, and which launches are too big to run at all.

Both follow from counts and never from a stopwatch, so a launch fares the same on every machine.
"""

import numpy as np

from attn_numba.sim.report import Fault
from attn_numba.sim.runtime.machine import Machine, patience
from attn_numba.sim.state.batch import Batch, Execution, Plan
from attn_numba.sim.state.shadow import BLOCK_BITS
from attn_numba.sim.state.storage import GlobalStorage

WORK_LIMIT = 50_000_000
"""The work of the biggest launch: a minute or two."""

_SECOND_THOUGHTS = 500_000  # the work, done or foreseen, at which a launch is sized up
_LANES_PER_STEP = 1024  # a step costs about as much to start as to apply to this many lanes
_BATCH_OVERHEAD = 100
_WIDE_BYTE, _CHECKED_WIDE_BYTE, _PRODUCT = 4, 40, 1.5  # in steps
_BATCH_LANES = 16384
_BATCH_BYTES = 160 << 20
_COPIED_BYTES = 1 << 20  # of the largest array that is copied only to word a refusal
_SHADOWED = 13  # bytes for a byte of float16 shared memory: itself, and three stamps for every two


class TooBig(Fault):
    """The launch would take too long to simulate."""


def blocks_per_batch(plan: Plan) -> int:
    program = plan.program
    shared = program.static_bytes("shared") + plan.shared_bytes
    block_bytes = shared * _SHADOWED + plan.threads * (program.register_bytes + 2 * program.static_bytes("local"))
    most = max(1, min(_BATCH_LANES // plan.threads, _BATCH_BYTES // block_bytes))
    batches = -(-plan.blocks // most)
    return -(-plan.blocks // batches)


class Watchdog:
    """Watches a run. Once it looks long, one block is tried by itself, to learn quickly what the whole would take."""

    def __init__(self, run: Execution) -> None:
        self._run, self._plan = run, run.plan
        self._limit = WORK_LIMIT * patience.get()
        self._sized_up = False
        self._work: dict[int, float] = {}  # by batch
        self._done = 0.0

    def start(self) -> None:
        """A grid that is long even if its blocks do nothing is sized up before checks take memory for its arrays."""
        if not self._sized_up and self._work_of(_BATCH_OVERHEAD) * self._plan.blocks > _SECOND_THOUGHTS:
            self._size_up()

    def watch(self, batch: Batch) -> None:
        work = self._work_per_block(batch) * batch.blocks
        self._done = done = self._done + work - self._work.get(batch.first_block, 0)
        self._work[batch.first_block] = work
        if done > 2 * self._limit:  # the block that was tried was not typical
            raise self._refusal(done / (batch.first_block + batch.blocks))
        foreseen = self._work_per_block(batch) * self._plan.blocks
        if self._sized_up or self._plan.blocks == 1 or (done < _SECOND_THOUGHTS and foreseen < WORK_LIMIT):
            return
        self._size_up()

    def _size_up(self) -> None:
        self._sized_up = True
        per_block = self._work_per_block(self._try_one_block())
        if self._too_much(per_block):
            raise self._refusal(per_block)

    def _too_much(self, per_block: float) -> bool:
        return per_block * self._plan.blocks > self._limit or self._plan.blocks >= 1 << BLOCK_BITS

    def _work_per_block(self, batch: Batch) -> float:
        wide = batch.wide_bytes * (_CHECKED_WIDE_BYTE if self._run.sanitizer else _WIDE_BYTE)
        return self._work_of(batch.effort + wide + batch.products * _PRODUCT + _BATCH_OVERHEAD)

    def _work_of(self, steps: float) -> float:
        return steps * (1 / blocks_per_batch(self._plan) + self._plan.threads / _LANES_PER_STEP)

    def _try_one_block(self) -> Batch:
        sample, hopeless = (
            Execution(self._plan, filler=self._run.filler),
            self._too_much(self._work_of(_BATCH_OVERHEAD)),
        )
        for region in self._plan.regions.values():
            if region.data is not None and hopeless and len(region.data) > _COPIED_BYTES:
                blank = np.zeros(len(region.data), np.uint8)  # which takes up memory only where it is written
                storage = sample.storage[region] = GlobalStorage(region, scratch=blank)
                storage.original = blank
            elif region.data is not None:
                used = self._run.storage.get(region)
                pristine = region.data if used is None or used.original is None else used.original
                sample.storage[region] = GlobalStorage(region, scratch=pristine)
        batch = Batch(sample, self._plan.blocks // 2, 1)  # the middle one, as causal blocks grow along the grid
        try:
            Machine(batch).run()
        except Fault as fault:
            if fault.kind == "step-limit":  # any other fault is left for the real run to find in its proper order
                raise TooBig(fault.kind, fault.message, batch.line, fault.sites) from None
        return batch

    def _refusal(self, per_block: float) -> TooBig:
        plan = self._plan
        fitting = max(1, min(int(WORK_LIMIT / per_block), (1 << BLOCK_BITS) - 1, plan.blocks - 1))
        message = (
            f"This launch is too big to simulate: its {plan.blocks:,} blocks are about {plan.blocks / fitting:,.1f} "
            f"times the most that the simulator takes on. Up to {fitting:,} blocks like these would run in a minute "
            f"or two, and {max(1, fitting // 20):,} in seconds. Use a smaller problem, or a GPU."
        )
        return TooBig("step-limit", message, plan.program.line)
