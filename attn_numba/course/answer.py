"""Turning a file into something to call on a case."""

import inspect
import linecache
import re
import sys
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from attn_numba.course.task import Case, Task
from attn_numba.device import CudaKernel, Device
from attn_numba.toolchain import compile_ptx, read_source

Answer = Callable[[Case, list[Any]], None]
"""Takes a case, and its arguments with the arrays on the device."""


class InterfaceError(Exception):
    """The file does not define what the task asks for."""


def load_python(task: Task, file: Path, parameters: list[str]) -> Answer:
    wanted = f"{task.name}({', '.join(parameters)})"
    function = getattr(_import(file), task.name, None)
    if not callable(function):
        raise InterfaceError(f"The file must define the function {wanted}, which launches its kernels.")
    if hasattr(function, "py_func"):
        raise InterfaceError(f"{task.name} is a kernel. {wanted} must be an ordinary function that launches one.")
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        found = f"{task.name}{inspect.signature(function)}"
        raise InterfaceError(f"The checker calls {wanted}, but the file defines {found}.") from None
    return lambda case, arguments: function(*arguments)


def load_cuda_kernel(task: Task, file: Path, device: Device) -> Answer:
    """A C++ exercise, which is launched as its case says."""
    if not re.search(rf"\.entry\s+{task.name}\s*\(", compile_ptx(file, device.capability)):
        raise InterfaceError(f'The file must define the kernel `extern "C" __global__ void {task.name}(...)`.')

    def launch(case: Case, arguments: list[Any]) -> None:
        assert case.launch
        grid, block, shared_bytes = case.launch
        device.launch(CudaKernel(file, task.name), grid, block, *arguments, shared_bytes=shared_bytes)

    return launch


def load_cuda_rung(file: Path, device: Device) -> Answer:
    """Attention in C++, which states its own launch geometry."""
    from attn_numba import ladder

    compile_ptx(file, device.capability)
    rung = ladder.from_cuda_file(file)
    return lambda case, arguments: rung.run(device, *arguments)


class _FreshLoader(SourceFileLoader):
    """Reads any encoding, and has no bytecode cache, which misses a second edit made within a second."""

    def get_code(self, fullname: str) -> CodeType:
        text = read_source(Path(self.path))
        # The simulator reads a kernel's source from linecache, which keeps an entry that has no time stamp.
        linecache.cache[self.path] = (len(text), None, [line + "\n" for line in text.split("\n")], self.path)
        return compile(text, self.path, "exec", dont_inherit=True)


def _import(file: Path) -> ModuleType:
    """Run the file as a module that can import its neighbours."""
    folder = str(file.parent)
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that a neighbour called random.py breaks nothing
    loaders = (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FreshLoader, [".py"])
    sys.path_importer_cache[folder] = FileFinder(folder, *loaders)

    name = "attn_answer"
    spec = spec_from_file_location(name, file, loader=_FreshLoader(name, str(file)))
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
