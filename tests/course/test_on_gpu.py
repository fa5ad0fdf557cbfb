"""The checker with a real GPU. Every check is a process of its own, so a test starts all of its checks together."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from attn_numba import gpu, ladder
from attn_numba.course import EXERCISES
from attn_numba.course.checker import Checker
from attn_numba.course.harness.process import Job, run_job
from attn_numba.course.workspace.starters import starter_text
from tests.course.workshops import CHECKOUT, KERNELS, SECOND_BARRIER, attn, line_of, solution, write

pytestmark = [pytest.mark.gpu, pytest.mark.nvcc, pytest.mark.slow]

SUM = "out[i] = scale * x[i] + y[i]\n"
SHARES = 4
TIME_LIMIT = 90  # other tests may be busy with the same cores and GPU


def on_gpu_alone(root, name, text, time_limit=TIME_LIMIT):
    task = replace(EXERCISES[name], time_limit=time_limit)
    return run_job(Job(task, write(root.resolve(), name, text), "gpu", 0))


def test_the_command_checks_on_both_devices(workshop):
    finished = attn(workshop, "check", "--solutions", "tile_sum", "score_tile", "--time-limit", TIME_LIMIT, "--json")
    found = [(one["status"], list(one["cases_passed"])) for one in json.loads(finished.stdout)["results"]]
    assert found == [("passed", ["cpu", "gpu"])] * 2, finished.stdout


@pytest.mark.parametrize("share", range(SHARES))
def test_every_solution_passes(tmp_path, share):
    capability = gpu.Gpu().capability
    names = [name for name, one in EXERCISES.items() if not one.host and capability >= one.capability][share::SHARES]
    with ThreadPoolExecutor(6) as pool:
        test_runs = dict(
            zip(names, pool.map(lambda name: on_gpu_alone(tmp_path, name, solution(name)), names), strict=True)
        )
    assert not {
        name: test_run
        for name, test_run in test_runs.items()
        if test_run.findings or test_run.output or not test_run.cases_passed
    }


def test_a_race_fails_although_the_numbers_are_right(tmp_path):
    """One warp's lanes run in step on every GPU so far, so this race reliably gives the right numbers there."""
    file = write(tmp_path.resolve(), "tile_sum", solution("tile_sum", (SECOND_BARRIER, ""), ("TILE = 64", "TILE = 32")))
    result = Checker("gpu", time_limit=TIME_LIMIT).check_file(EXERCISES["tile_sum"], file)
    assert (result.status, result.findings[0].kind) == ("failed", "race"), result
    assert result.notes == ["On the GPU the numbers came out right this time, by luck."], result


def test_attention_kernels_pass_in_both_languages():
    with ThreadPoolExecutor() as pool:
        files = [KERNELS / "online.py", ladder.RUNGS["v6"].source]
        results = list(pool.map(Checker("gpu", time_limit=TIME_LIMIT).check_kernel, files))
    assert [(result.status, result.cases_passed) for result in results] == [("passed", {"cpu": 18, "gpu": 18})] * 2, (
        "\n\n".join(map(repr, results))
    )


def test_each_fault_is_a_verdict(tmp_path):
    """The simulator would stop these first, so they are sent straight to the GPU."""

    def add(line):
        return "scaled_add", solution("scaled_add", (SUM, line + "\n"))

    faults = {
        "illegal address": ("gpu-error", *add("out[i + 2**40] = 0")),
        "in C++": ("gpu-error", "key_norms", solution("key_norms", ("out[first_row + ", "out[(1ull << 40) + "))),
        "write past the end": ("out-of-bounds", *add("out[i + 1] = 0")),
        "read past the end": ("wrong-result", *add("out[i] = scale * x[i] + y[i] + 0 * x[i + 1]")),
        "typing error": ("compile-error", *add("out[i] = sacle")),
        "starter": ("wrong-result", "score_tile", starter_text(CHECKOUT, EXERCISES["score_tile"])),
    }
    with ThreadPoolExecutor(len(faults)) as pool:
        started = {fault: pool.submit(on_gpu_alone, tmp_path / fault, *rest) for fault, (_, *rest) in faults.items()}
    found = {fault: future.result().findings for fault, future in started.items()}
    print(*found.items(), sep="\n")
    assert {fault: [finding.kind for finding in found[fault]] for fault in faults} == {
        fault: [kind] for fault, (kind, *_) in faults.items()
    }
    assert found["starter"][0].mistake == "output-never-written"
    (typing,) = found["typing error"]
    assert typing.line == line_of(solution("scaled_add"), SUM) and "sacle" in typing.message


def test_an_endless_kernel_is_stopped_and_the_next_check_works(tmp_path):
    """The first case compiles the kernel and passes. The second, of length 1, spins on an atomic."""
    spin = SUM + "        while out.size == 1:\n            cuda.atomic.add(out, 0, 1)\n"
    test_run = on_gpu_alone(tmp_path, "scaled_add", solution("scaled_add", (SUM, spin)), time_limit=5)
    assert ([finding.kind for finding in test_run.findings], test_run.cases_passed) == (["time-limit"], 1), test_run
    after = on_gpu_alone(tmp_path, "scaled_add", solution("scaled_add"))
    assert after.findings == [], after
