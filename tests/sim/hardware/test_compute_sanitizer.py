"""The planted bugs under compute-sanitizer's four tools: the simulator must find all that they find."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from attn_numba import gpu
from tests.sim import planted
from tests.sim.hardware import jobs

KINDS = {
    "memcheck": {"out-of-bounds", "misaligned"},
    "racecheck": {"race"},
    "synccheck": {"divergent-barrier", "inactive-lane"},
    "initcheck": {"uninitialised-read"},
}
SHARDS = 4
OPTIONS = ("--print-limit", "0", "--show-backtrace", "device", "--report-api-errors", "no")
HEADLINE = re.compile(
    r"^=+ ((?:Invalid __|Uninitialized __|Barrier error|(?:Error|Warning): (?:Race|Potential)|Misaligned|Out.of.range"
    r"|Stack overflow|Illegal instruction|Warp (?:illegal|misaligned|out)).*)((?:\n=+  .*)*)",
    re.MULTILINE | re.IGNORECASE,
)


def complaints(output, names):
    """The first complaint about each kernel. Those that name none are kept under None."""
    found = {}
    for report in HEADLINE.finditer(output):
        named = [name for name in names if name in report[0]]
        found.setdefault(max(named, key=len, default=None), report[0])
    return found


def sanitize(program, tool, launches):
    """A launch that fails takes its process with it, so the rest go on in a new one."""
    printed, statuses = "", {}
    while waiting := [name for name in launches if name not in statuses]:
        padding = ("--padding", "256") if tool == "memcheck" else ()
        results, output = jobs.run([launches[name] for name in waiting], program, "--tool", tool, *OPTIONS, *padding)
        printed += output
        statuses.update(zip(waiting, (result["status"] for result in results), strict=False))
        if len(results) < len(waiting) and not (results and results[-1]["status"]):
            statuses[waiting[len(results)]] = "did not return"
    return printed, statuses


def test_complaints_go_to_the_kernels_that_they_name():
    output = """\
========= COMPUTE-SANITIZER
========= Invalid __global__ write of size 4 bytes
=========     at store+0x70 in a.cu:3
=========     by thread (0,0,0) in block (0,0,0)
=========         Device Frame: long_name+0x10 in a.cu:9
=========
========= Warning: Race reported between Write access at name+0x80 in a.cu:12
=========     and Read access at name+0xa0 in a.cu:13 [8 hazards]
=========
========= ERROR SUMMARY: 2 errors
"""
    found = complaints(output, ["name", "long_name", "sound"])

    assert set(found) == {"name", "long_name"}
    assert "Invalid" in found["long_name"]
    assert "Race" in found["name"]


@pytest.mark.gpu
@pytest.mark.nvcc
def test_the_simulator_finds_all_that_compute_sanitizer_finds():
    program, capability = jobs.tool("compute-sanitizer"), gpu.Gpu().capability
    launches = {
        bug.name: jobs.job(bug.kernel, planted.GRID, planted.BLOCK, planted.arguments(), capability, seconds=30)
        for bug in planted.BUGS
    }
    shards = [dict(list(launches.items())[start::SHARDS]) for start in range(SHARDS)]
    with ThreadPoolExecutor(len(KINDS) * SHARDS) as pool:
        running = {tool: [pool.submit(sanitize, program, tool, shard) for shard in shards] for tool in KINDS}
        simulated = {bug.name: [f.kind for f in bug.simulate().findings if not f.advice] for bug in planted.BUGS}
    outputs = {tool: "".join(shard.result()[0] for shard in running[tool]) for tool in KINDS}
    statuses = {tool: dict(item for shard in running[tool] for item in shard.result()[1].items()) for tool in KINDS}
    found = {tool: complaints(output, launches) for tool, output in outputs.items()}

    rows = [
        {
            "name": bug.name,
            "language": bug.language,
            "description": bug.description,
            "simulator": simulated[bug.name],
            "sanitizer": {tool: found[tool][bug.name] for tool in KINDS if bug.name in found[tool]},
            "statuses": {tool: statuses[tool][bug.name] for tool in KINDS},
        }
        for bug in planted.BUGS
    ]
    jobs.save("sanitizer", program, rows=rows, outputs=outputs)
    for row in rows:
        print(row["name"], row["simulator"], list(row["sanitizer"]), list(row["statuses"].values()))

    for tool in KINDS:
        assert found[tool], f"{tool} found nothing at all:\n{outputs[tool][:2000]}"
        assert None not in found[tool], found[tool][None]
    missed = [
        row
        for row in rows
        if row["sanitizer"] and not any(KINDS[tool] & set(row["simulator"]) for tool in row["sanitizer"])
    ]
    assert not missed
