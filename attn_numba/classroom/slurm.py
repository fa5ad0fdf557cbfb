"""Spreads work over a Slurm job array."""

import math
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import attn_numba
from attn_numba.device import UnavailableError

Batch = TypeVar("Batch")
Outcome = TypeVar("Outcome")

DEFAULTS = {"job-name": "attn-grade", "time": "60", "cpus-per-task": "1", "mem": "4G"}
BATCHES_A_TASK = 4  # to be worth a start of Python
MOST_TASKS = 200  # well under what clusters allow in an array
_LONGEST_PAUSE = 15  # seconds between questions to the controller
_PATIENCE = 300  # seconds for which the controller may not answer
_NEVER_STARTS = frozenset(
    {"PartitionTimeLimit", "PartitionNodeLimit", "BadConstraints", "InvalidAccount", "InvalidQOS"}
)
_OURS = frozenset({"array", "output", "error", "nodes", "ntasks", "ntasks-per-node", "wrap"})


@dataclass(frozen=True)
class Lost:
    """In place of an outcome, when its task died or was cancelled."""

    reason: str


def check(options: Sequence[str] = ()) -> dict[str, str]:
    """Fails if nothing could be submitted. Each option is one of sbatch's, as KEY=VALUE."""
    chosen = {}
    for option in options:
        if not (match := re.fullmatch(r"(?:--)?([a-z][a-z-]*)=([^\r\n]+)", option)):
            raise UnavailableError(f"An option for sbatch is written like partition=short, not {option!r}.")
        if match[1] in _OURS:
            raise UnavailableError(f"sbatch's option {match[1]} cannot be changed: the grader lays out the array.")
        chosen[match[1]] = match[2]
    if not shutil.which("sbatch"):
        raise UnavailableError("sbatch was not found. Run this on the cluster's login node, or leave out --slurm.")
    sets_memory = any(key.startswith("mem-per-") for key in chosen)
    return {key: value for key, value in DEFAULTS.items() if not (key == "mem" and sets_memory)} | chosen


def spread(
    work: Callable[[Batch], Outcome], batches: Sequence[Batch], folder: Path, options: Sequence[str] = ()
) -> Iterator[tuple[Batch, Outcome | Lost]]:
    """Yields each batch with `work(batch)` as they finish. The nodes must see `folder`. Stopping cancels the rest."""
    parameters = check(options)
    if not batches:
        return
    folder.mkdir(parents=True, exist_ok=True)
    private = Path(tempfile.mkdtemp(dir=folder.resolve()))  # the pickles in it hold the seed
    tasks = min(math.ceil(len(batches) / BATCHES_A_TASK), MOST_TASKS)
    shares = [batches[task::tasks] for task in range(tasks)]
    jobs = _submit(work, shares, private, parameters)
    waiting = {job.job_id: (job, share) for job, share in zip(jobs, shares, strict=True)}
    all_finished = True
    try:
        pause = 0.5
        while waiting:
            time.sleep(pause)
            pause = min(1.2 * pause, _LONGEST_PAUSE)
            queued = _queued(waiting)
            for job_id in [job_id for job_id in waiting if job_id not in queued]:
                job, share = waiting.pop(job_id)
                if (outcomes := _outcomes(job)) is None:
                    all_finished = False
                    outcomes = [Lost(f"Slurm's task {job_id} did not finish. See {job.paths.stdout}")] * len(share)
                yield from zip(share, outcomes, strict=True)
    finally:
        if waiting:
            subprocess.run(["scancel", *waiting], capture_output=True, check=False)
    if all_finished:
        shutil.rmtree(private, ignore_errors=True)


def _submit(
    work: Callable[[Batch], Outcome], shares: list[Sequence[Batch]], folder: Path, parameters: dict[str, str]
) -> list[Any]:
    """submitit's job for each share."""
    import submitit

    if "%" in str(folder):
        raise UnavailableError(f"Slurm reads % in a path as a pattern. Choose a folder other than {folder.parent}.")
    search_path = [str(Path(attn_numba.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    executor = submitit.SlurmExecutor(folder, max_num_timeout=0)
    executor.update_parameters(
        wckey=None,
        use_srun=False,  # a task is one process, and srun would inherit the settings of a job that the grader is in
        stderr_to_stdout=True,
        setup=[f"export PYTHONPATH={shlex.quote(os.pathsep.join(search_path))}"],
        additional_parameters={key.replace("-", "_"): value for key, value in parameters.items()},
    )
    try:
        return executor.map_array(_work_through, [work] * len(shares), shares)
    except submitit.core.utils.FailedJobError as error:
        shutil.rmtree(folder)
        raise UnavailableError(f"Slurm refused the job. Change its options with --sbatch.\n{error}".strip()) from None


def _work_through(work: Callable[[Batch], Outcome], batches: Sequence[Batch]) -> list[Outcome]:
    return [work(batch) for batch in batches]


def _queued(ours: Container[str]) -> set[str]:
    """Which tasks are still pending or running. submitit would ask sacct, which needs a database that some lack."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i %r"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    deadline = time.monotonic() + _PATIENCE
    while (answer := subprocess.run(command, capture_output=True, text=True, env=environment, check=False)).returncode:
        if time.monotonic() > deadline:
            raise UnavailableError(f"Slurm has stopped answering. Run this again to resume.\n{answer.stderr.strip()}")
        time.sleep(_LONGEST_PAUSE)
    rows = (line.partition(" ") for line in answer.stdout.splitlines())
    reasons = {job_id: reason for job_id, _, reason in rows if job_id in ours}
    if stuck := _NEVER_STARTS.intersection(reasons.values()):
        raise UnavailableError(f"Slurm would never start the job ({min(stuck)}). Change its options with --sbatch.")
    return set(reasons)


def _outcomes(job: Any) -> list[Any] | None:
    """Of a task that has left the queue; None if it died."""
    import submitit

    path = job.paths.result_pickle
    if path in path.parent.iterdir():  # listing the folder gets past what NFS remembers of it
        try:
            return job.result()
        except submitit.core.utils.UncompletedJobError:
            pass
    return None
