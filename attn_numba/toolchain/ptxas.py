"""From PTX, ours or Numba's, to machine code, and what each kernel in it takes from the GPU."""

import re
from dataclasses import dataclass
from functools import cache

from attn_numba.device import UnavailableError
from attn_numba.toolchain import process, toolkits
from attn_numba.toolchain.cache import cached
from attn_numba.toolchain.sources import CompileError

FLAGS = ("-O3", "--verbose", "--generate-line-info")
_LISTING_FLAGS = ("--print-code", "--print-line-info-ptx", "--print-instruction-encoding")


@dataclass(frozen=True)
class Resources:
    registers: int  # a thread
    shared_bytes: int  # a block; static only, since the launch sets the dynamic part
    stack_bytes: int  # a thread's local memory
    spill_bytes: int  # stored there for want of registers


def assemble(ptx: str, capability: tuple[int, int]) -> bytes:
    """Machine code for a GPU of this compute capability."""
    return _assembled(ptx, capability)[1]


def resources(ptx: str, capability: tuple[int, int]) -> dict[str, Resources]:
    """What each kernel would use on such a GPU, by the kernel's name in the PTX."""
    report = _assembled(ptx, capability)[0]
    _, *pieces = re.split(r"Compiling entry function '([^']+)'", report)
    return {name: _parse(name, text) for name, text in zip(pieces[::2], pieces[1::2], strict=True)}


def disassemble(ptx: str, capability: tuple[int, int], symbol: str) -> str:
    """One kernel's machine code as text, with each instruction's encoding and the PTX line that it came from."""
    nvdisasm = max(toolkits.installed("nvdisasm"), key=lambda found: found.version, default=None)
    if nvdisasm is None:
        raise UnavailableError("NVIDIA's disassembler, nvdisasm, was not found. `attn doctor` says how to get it.")
    cubin = assemble(ptx, capability)

    def build() -> bytes:
        with process.scratch_folder() as folder:
            (folder / "kernel.cubin").write_bytes(cubin)
            succeeded, listing = process.run([str(nvdisasm.path), *_LISTING_FLAGS, "kernel.cubin"], folder)
            if not succeeded:
                raise UnavailableError(f"{nvdisasm} could not read the machine code: {listing}")
            return listing.encode()

    listing = cached([nvdisasm, _LISTING_FLAGS, cubin], build, ".sass").read_text(encoding="utf-8")
    return listing.partition(f"\n.text.{symbol}:")[2].partition("\n//-----")[0]


@cache
def find_ptxas() -> toolkits.Executable | None:
    """The newest that the driver can run: a ptxas reads the PTX of older compilers, but not that of newer ones."""
    found = toolkits.installed("ptxas")
    return max(found, key=lambda ptxas: (toolkits.driver_can_run(ptxas.version), ptxas.version), default=None)


def _assembled(ptx: str, capability: tuple[int, int]) -> tuple[str, bytes]:
    """ptxas's report and its machine code. One cache entry holds both, with a zero byte between."""
    ptxas = find_ptxas()
    if ptxas is None:
        raise UnavailableError("NVIDIA's assembler, ptxas, was not found. `attn doctor` says how to get it.")
    target = _target(ptx, capability)

    def build() -> bytes:
        with process.scratch_folder() as folder:
            (folder / "kernel.ptx").write_bytes(_as_input(ptx))
            command = [str(ptxas.path), *FLAGS, f"--gpu-name={target}", "kernel.ptx", "-o", "kernel.cubin"]
            succeeded, report = process.run(command, folder)
            if not succeeded:
                raise CompileError(f"{ptxas} could not assemble the PTX for {target}:", report)
            return report.encode() + b"\0" + (folder / "kernel.cubin").read_bytes()

    report, _, cubin = cached([ptxas, FLAGS, target, ptx], build, ".ptxas").read_bytes().partition(b"\0")
    return report.decode(), cubin


def _as_input(ptx: str) -> bytes:
    """ptxas refuses accents and escaped quotes, even in the name of a source file.

    The last line needs its newline. Without one, ptxas 13.0 can overrun its copy of the text by a byte, and then abort.
    """
    return ptx.replace('\\"', "?").encode("ascii", errors="replace").removesuffix(b"\n") + b"\n"


def _target(ptx: str, capability: tuple[int, int]) -> str:
    """PTX that uses one GPU's own instructions says so by a letter, as in sm_90a, and ptxas must be told the same."""
    plain = f"sm_{capability[0]}{capability[1]}"
    lettered = re.search(rf"^\s*\.target\s+({plain}[a-z])\b", ptx, re.MULTILINE)
    return lettered[1] if lettered else plain


def _parse(name: str, report: str) -> Resources:
    own = report.partition(f"Function properties for {name}")[2]

    def number(unit: str) -> int:
        found = re.search(rf"(\d+) {unit}", own)
        return int(found[1]) if found else 0

    return Resources(
        registers=number("registers"),
        shared_bytes=number("bytes smem"),
        stack_bytes=number("bytes stack frame"),
        spill_bytes=number("bytes spill stores"),
    )
