"""The public interface, as data. `python -m tests.released.interface` prints it, to be kept with a release."""

import inspect
import json
from dataclasses import fields, is_dataclass
from enum import EnumType
from importlib import import_module
from pkgutil import resolve_name
from typing import get_args, get_type_hints

import typer

# The list in docs/interface.md. "*" stands for the module's `__all__`.
PUBLIC = {
    "attn_numba": "attention attention_backward",
    "attn_numba.integrations.pytorch": "from_file",
    "attn_numba.integrations.transformers": "register",
    "attn_numba.sim": "*",
    "attn_numba.sim.device": "Simulator KernelFault",
    "attn_numba.sim.intercept": "intercepted",
    "attn_numba.device": "CudaKernel UnavailableError",
    "attn_numba.toolchain": "CompileError",
    "attn_numba.gpu": "is_available",
    "attn_numba.kernels.ptx": "*",
    "attn_numba.kernels.ptx.instruction": "instruction U32 S32 U64 F32 Address Floats Words",
    "attn_numba.bench": "recorded Point Run Row",
    "attn_numba.bench.doubts": "raised",
    "attn_numba.bench.headlines": "lead share_of_copy padding_cost error_over_peer",
    "attn_numba.bench.predict": "predict_attention",
    "attn_numba.bench.variants": "variant Edit",
    "attn_numba.bench.profile": "*",
    "attn_numba.course": "check",
    "attn_numba.course.authoring": "*",
    "attn_numba.course.lessons.pretend_gpu": "PretendGpu",
    "attn_numba.viz": "*",
    "attn_numba.viz.exercises": "check hint carry climb",
    "attn_numba.viz.code": "show diff",
    "attn_numba.viz.rungs": "where check simulate compare edited predict effect beside_profile",
    "attn_numba.viz.timing": "POINT compare standing recorded report mistakes mistake gains",
    "attn_numba.viz.charts": "chart",
    "attn_numba.viz.profiles": "bars stalls limits",
    "attn_numba.viz.cpp": "simulate ptx sass library",
    "attn_numba.viz.buffers": "arrays",
    "attn_numba.viz.compiling": "route",
    "attn_numba.viz.backprop": "flow sums through_softmax",
    "attn_numba.viz.key_tiles": "dealing meetings products",
    "attn_numba.viz.passes": "launches",
    "attn_numba.viz.splitting": "blocks growing levels merging",
    "attn_numba.viz.kv_cache": "steps slots groups reads",
    "attn_numba.viz.language_model": "load is_finished agreement operations",
    "attn_numba.viz.gpt": "parts underflow",
    "attn_numba.viz.training": "pytorch side_by_side with_your_own recorded losses times sample",
    "attn_numba.viz.grids": "over_heads",
    "attn_numba.viz.diagrams": "accumulator butterfly fragments grid halving memories ownership running_maximum "
    "shared_memory",
    "attn_numba.viz.feeding": "chunks stages work_order",
    "attn_numba.viz.operands": "addresses block mma packing product row_addresses",
    "attn_numba.viz.softmax_steps": "edge_tiles exponential lagging_maximum",
    "attn_numba.viz.hopper": "panels phases registers steps swizzle tile_in_array warpgroup",
    "attn_numba.viz.layouts": "matrix_threads owners register_tile strides warps waves weights",
    "attn_numba.viz.timelines": "background_product copying overlapping ping_pong ring stopwatch waiting_warps",
}


def public_names():
    return [
        f"{module}:{name}"
        for module, names in PUBLIC.items()
        for name in (import_module(module).__all__ if names == "*" else names.split())
    ]


def parameters(value):
    """Each one's name, kind and default. None for a value that is no function or class of the package's."""
    value = getattr(value, "py_func", value)
    if not (inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception))):
        return None
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(value).parameters.values()
    ]


def members(value):
    """What an instance of a class offers, and the parameters of its methods."""
    if not inspect.isclass(value):
        return {}
    declared = [field.name for field in fields(value)] if is_dataclass(value) else getattr(value, "_fields", [])
    names = {*vars(value), *declared}
    return {name: parameters(getattr(value, name, None)) for name in sorted(names) if not name.startswith("_")}


def signatures(names):
    found = {}
    for name in names:
        value = resolve_name(name)
        found[name] = parameters(value)
        found |= {f"{name}.{member}": taken for member, taken in members(value).items()}
    return found


def command_line():
    """Each command's flags and arguments, with the choices of those that have some."""
    from attn_numba.cli import app

    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        types = get_type_hints(inspect.unwrap(command.callback))
        for parameter in command.params:
            kinds = (types[parameter.name], *get_args(types[parameter.name]))
            choices = sorted(choice.value for kind in kinds if isinstance(kind, EnumType) for choice in kind)
            found |= {f"attn {name} {flag}": choices for flag in (*parameter.opts, *parameter.secondary_opts)}
    return found


if __name__ == "__main__":
    entries = (signatures(public_names()) | command_line()).items()
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in entries) + "\n}")
