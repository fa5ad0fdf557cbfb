"""From a kernel's name in C++ to its symbol in what the compiler makes."""

import re
from dataclasses import dataclass
from pathlib import Path

from attn_numba.toolchain.build import cubin_of, ptx_of
from attn_numba.toolchain.definitions import KernelDefinition, definitions, split_list
from attn_numba.toolchain.sources import CompileError, Unit, gather

_NAME = re.compile(
    r"\s*(?:::)?\s*(?P<plain>(?:[\w$]+\s*::\s*)*[\w$]+)\s*"
    r"(?P<template><[^;{}#\"]*>)?\s*(?P<parameters>\([^;{}#\"]*\))?\s*"
)
_ANONYMOUS = "_GLOBAL__N_"  # begins the name that the compiler makes up for a namespace that has none
_LIBRARIES = ("cub::", "thrust::")  # their headers bring kernels along
_ADDRESS, _LABEL = "attn_kernel_address", "the kernel's name"


class KernelNameError(ValueError):
    """A name does not pick out one kernel of a file. The message lists those that the file has."""


@dataclass(frozen=True)
class CompiledKernel:
    ptx: str  # of the whole file
    symbol: str
    template_arguments: list[str]
    unit: Unit
    capability: tuple[int, int]

    def cubin(self) -> tuple[bytes, str]:
        """The machine code, and the kernel's symbol there: each compile renames an anonymous namespace."""
        cubin = cubin_of(self.unit, self.capability)
        if _ANONYMOUS not in self.symbol:
            return cubin, self.symbol
        symbols = (symbol.decode() for symbol in re.findall(rb"\.text\.(\w+)", cubin))
        return cubin, next(symbol for symbol in symbols if _stable(symbol) == _stable(self.symbol))


def find_kernel(source: Path, name: str, capability: tuple[int, int] = (7, 5)) -> CompiledKernel:
    """Compile a file for the sake of one kernel, such as "scale", "blas::axpy" or "reduce<float, 256>".

    A namespace may be left out if that leaves no doubt. An overload is chosen by its parameters: "fill(int*, int)".
    """
    unit, parsed = gather(source), _NAME.fullmatch(name)
    plain = "".join(parsed["plain"].split()) if parsed else name
    if parsed and (parsed["template"] or parsed["parameters"]):
        return _by_address(unit, capability, plain, parsed["template"] or "", parsed["parameters"] or "")

    ptx = ptx_of(unit, capability)
    symbols = _entries(ptx)
    names = {symbol: qualified for symbol in symbols for qualified, template in [_demangled(symbol)] if not template}
    meant = _meant(plain, list(names.values()))
    matches = [plain] if plain in symbols else [symbol for symbol in names if names[symbol] in meant]
    if len(matches) == 1:
        return CompiledKernel(ptx, matches[0], [], unit, capability)
    if len(meant) > 1:
        raise _refusal(unit, ptx, f"has several kernels named {plain}. Give the namespace too, as in {meant[0]}.")
    if matches:
        overloads = [f'"{one}({", ".join(one.parameters)})"' for one in _defined(unit) if one.name in meant] or matches
        raise _refusal(unit, ptx, f"overloads {plain}. Name one of them in full: {' or '.join(overloads)}.")
    if _meant(plain, _templates(unit, ptx)):
        raise _refusal(unit, ptx, f'has {plain} as a template. Give its arguments in the name: "{plain}<...>".')
    raise _refusal(unit, ptx, f"has no __global__ function named {name}.")


def _by_address(unit: Unit, capability: tuple[int, int], plain: str, template: str, parameters: str) -> CompiledKernel:
    """Have the compiler take the kernel's address. That instantiates a template, and shows the symbol in the PTX."""
    meant = _meant(plain, [one.name for one in _defined(unit) if (one.template is not None) == bool(template)])
    if len(meant) > 1:
        doubt = f"has several kernels named {plain}. Give the namespace too, as in {meant[0]}{template}."
        raise _refusal(unit, ptx_of(unit, capability), doubt)
    types = ", ".join(parameter.partition("=")[0] for parameter in split_list(parameters[1:-1]))
    variable = f"void (*{_ADDRESS})({types})" if parameters else f"auto {_ADDRESS}"
    address = " ".join(f"&{meant[0] if meant else plain}{template}".split())
    extended = unit.followed_by(f'#line 1 "{_LABEL}"\nextern "C" {{ __device__ {variable} = {address}; }}\n')
    asked = f"{plain}{template}{parameters}"
    try:
        ptx = ptx_of(extended, capability)
    except CompileError as error:
        first = re.search(r"^(.*?)\(\d+\): (?:catastrophic )?error[^:]*: (.*)", error.output, re.MULTILINE)
        if not first or first[1] != _LABEL:
            raise
        why = "They do not pick out one instance" if "cannot deduce" in first[2] else f"The compiler says: {first[2]}"
        said = f" Check the arguments. {why}." if meant else ""
        raise _refusal(unit, ptx_of(unit, capability), f"has no __global__ function named {asked}.{said}") from None
    found = re.search(rf"\b{_ADDRESS} = ([\w$]+);", ptx)
    if not found or found[1] not in _entries(ptx):
        raise _refusal(unit, ptx, f"has no __global__ function named {asked}.")
    return CompiledKernel(ptx, found[1], split_list(template[1:-1]), extended, capability)


def _meant(name: str, qualified: list[str]) -> list[str]:
    """The full names that `name` can stand for."""
    return [name] if name in qualified else list(dict.fromkeys(one for one in qualified if one.endswith(f"::{name}")))


def _refusal(unit: Unit, ptx: str, problem: str) -> KernelNameError:
    functions = [name for name, is_template in map(_demangled, _entries(ptx)) if not is_template]
    spelt_out = {one.name: str(one) for one in _defined(unit) if one.template}
    listed = sorted({*functions, *(spelt_out.get(name, f"{name}<...>") for name in _templates(unit, ptx))})
    return KernelNameError(f"{unit.originals[0]} {problem} It has {', '.join(listed) or 'no kernels'}.")


def _defined(unit: Unit) -> list[KernelDefinition]:
    return [definition for text in unit.copies.values() for definition in definitions(text)]


def _templates(unit: Unit, ptx: str) -> list[str]:
    instantiated = [name for name, is_template in map(_demangled, _entries(ptx)) if is_template]
    own = [name for name in instantiated if not name.startswith(_LIBRARIES)]
    return [*(one.name for one in _defined(unit) if one.template), *own]


def _entries(ptx: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\.entry\s+([\w$]+)", ptx)))


def _demangled(symbol: str) -> tuple[str, bool]:
    """A symbol's qualified name, and whether it is a template's: `_ZN4blas4axpyEPf` is blas::axpy."""
    if not (prefix := re.match(r"_Z(N?)", symbol)):
        return symbol, False
    names: list[str] = []
    rest = symbol[prefix.end() :]
    while (length := re.match(r"L?(\d+)", rest)) and (prefix[1] or not names):
        end = length.end() + int(length[1])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(name for name in names if not name.startswith(_ANONYMOUS)), rest.startswith("I")


def _stable(symbol: str) -> str:
    while made_up := re.search(rf"(\d\d){_ANONYMOUS}", symbol):
        symbol = symbol[: made_up.start()] + symbol[made_up.end(1) + int(made_up[1]) :]
    return symbol
