"""The table of backward passes. v1, v7 and v8 have one each, decode takes the best, and the rest borrow v1's."""

from pathlib import Path

from attn_numba import ladder, own_file
from attn_numba.device import Device
from attn_numba.fitting import FAST, GENERAL, HOPPER, KernelSet
from attn_numba.kernels.backward import v1_plain, v7_registers, v8_hopper
from attn_numba.problem import BackwardTensors, Problem


class BackwardPass(KernelSet):
    @property
    def label(self) -> str:
        return f"{self.name}'s backward pass"

    def execute(self, device: Device, problem: Problem, tensors: BackwardTensors, deterministic: bool = False) -> None:
        """Fill dq, dk and dv, whatever the arrays' layouts."""
        reads, writes = ("grad", "q", "k", "v", "out"), ("dq", "dk", "dv")
        self.launch_fitted(device, problem, tensors, deterministic, reads=reads, writes=writes)


PASSES = {
    "v1": BackwardPass.of_module("v1", "plain", "13_backward", v1_plain, **GENERAL),
    "v7": BackwardPass.of_module("v7", "registers", "14_fast_backward", v7_registers, **FAST),
    "v8": BackwardPass.of_module("v8", "Hopper", "14_fast_backward", v8_hopper, **HOPPER),
}

_FASTEST_FIRST = ("v8", "v7", "v1")
_QUICKEST_TO_SIMULATE = ("v7", "v8", "v1")


def fastest(problem: Problem, device: Device) -> BackwardPass | None:
    """The fastest backward pass that can run the problem here."""
    candidates = (PASSES[name] for name in (_FASTEST_FIRST if device.name == "gpu" else _QUICKEST_TO_SIMULATE))
    return next((one for one in candidates if one.obstacle(problem, device) is None), None)


def choose(version: str, problem: Problem, device: Device, cast: str = "q.astype(np.{})") -> BackwardPass:
    """The backward pass of the rung that `version` names, or an error that says why not and what would work."""
    ladder.check_version(version)
    best = fastest(problem, device)
    if version in ("auto", "decode"):
        chosen = best or PASSES["v7" if problem.dtype == "bfloat16" else "v1"]  # whose refusal says most
    else:
        chosen = PASSES.get(version.partition("-")[0], PASSES["v1"])  # "v8-ping-pong" is v8
    if obstacle := chosen.obstacle(problem, device):
        chosen.refuse(obstacle, problem, cast, best)
    return chosen


def from_file(path: Path) -> BackwardPass:
    """The `attention_backward` of someone's own file, or v1's backward pass if it has none."""
    if own_file.language(path) == ".cu" or not hasattr((file := own_file.OwnFile(path)).module, "attention_backward"):
        return PASSES["v1"]
    function = file.function("attention_backward", "grad, q, k, v, out, lse, dq, dk, dv, scale, causal")

    def launch(device: Device, problem: Problem, tensors: BackwardTensors, deterministic: bool = False) -> None:
        if tensors.grad_lse is not None:
            raise ValueError(f"the loss depends on lse, and {path.name}'s attention_backward takes no gradient for it")
        file.call(function, device, problem, *tensors[: tensors._fields.index("grad_lse")])

    return BackwardPass(launch=launch, **file.traits)
