"""A rung with a few lines of its source changed, as a rung of its own. The package's files are left as they are."""

import hashlib
import importlib
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from filelock import FileLock

from attn_numba import kernels, ladder, toolchain
from attn_numba.kernels import wmma

FOLDER = Path(kernels.__file__).parent
_UNCHANGED = ("ptx", "wmma", "numba_internals")  # every variant shares these modules with the package


class Edit(NamedTuple):
    file: str  # in attn_numba/kernels, such as "fragments.py" or "wmma/v6_coalesced.cu"
    old: str  # occurs exactly once there
    new: str


def variant(version: str, name: str, edits: Sequence[Edit]) -> ladder.Rung:
    rung = ladder.RUNGS[version]
    suffixes = (".cu", ".cuh") if rung.source.suffix == ".cu" else (".py",)
    paths = [path.relative_to(FOLDER) for path in sorted(FOLDER.rglob("*")) if path.suffix in suffixes]
    sources = {
        path.as_posix(): (FOLDER / path).read_text(encoding="utf-8")
        for path in paths
        if path.suffix != ".py" or path.parts[0].removesuffix(".py") not in _UNCHANGED
    }
    for file, old, new in edits:
        if file not in sources:
            raise ValueError(f"{version} has no file {file!r} to edit: choose one of {', '.join(sources)}")
        if (count := sources[file].count(old)) != 1:
            raise ValueError(f"{old!r} occurs {count} times in {file}, and an edit needs it to occur once")
        sources[file] = sources[file].replace(old, new)

    package = f"{kernels.__name__}.variant_{hashlib.sha256(repr(sources).encode()).hexdigest()[:16]}"
    folder = _write(package, sources)
    source = folder / rung.source.relative_to(FOLDER)
    if source.suffix == ".cu":
        return replace(rung, name=name, source=source, launch=partial(wmma.launch, source, version))
    return replace(rung, name=name, source=source, launch=_import(package, folder, rung.launch.__module__).launch)


def _write(package: str, sources: dict[str, str]) -> Path:
    folder = toolchain.cache_dir() / package
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        for file, text in sources.items():
            path, text = folder / file, re.sub(rf"{kernels.__name__}(?!\.ptx)", package, text)
            if not path.exists() or path.read_text(encoding="utf-8") != text:
                path.parent.mkdir(exist_ok=True)
                path.write_text(text, encoding="utf-8")
    return folder


def _import(package: str, folder: Path, module: str) -> ModuleType:
    if package not in sys.modules:
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package] = module_from_spec(spec)
        for shared in _UNCHANGED:
            sys.modules[f"{package}.{shared}"] = importlib.import_module(f"{kernels.__name__}.{shared}")
    return importlib.import_module(module.replace(kernels.__name__, package))
