"""A CUDA C++ file and its local headers, restated in a form that every compiler accepts.

nvcc hands file names to a shell, and reads neither UTF-16 nor Latin-1. So it never sees the user's files: it gets
UTF-8 copies under plain names, each starting with a `#line` that names the original.
"""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from attn_numba.device import INCLUDE_DIR

MAX_SOURCE_BYTES = 4 * 2**20

_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)


class CompileError(Exception):
    """A source file could not be compiled. `output` is everything that the compiler printed."""

    def __init__(self, summary: str, output: str) -> None:
        super().__init__(summary, output)
        self.summary = summary
        self.output = output

    def __str__(self) -> str:
        return f"{self.summary}\n\n{self.output.strip()}"


def read_source(path: Path) -> str:
    """The text of a source file however an editor saved it, with `\\n` for line ends."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise CompileError(f"Cannot read {path}.", f"{path}: {error.strerror}") from error
    if len(raw) > MAX_SOURCE_BYTES:
        raise CompileError(f"Cannot read {path}.", f"{path}: a source file may be {MAX_SOURCE_BYTES >> 20} MiB at most")
    return decode_source(raw)


def decode_source(raw: bytes) -> str:
    encoding = json.detect_encoding(raw)  # tells UTF-8, -16 and -32 apart, with or without a mark
    try:
        text = raw.decode(encoding, "strict" if encoding == "utf-8" else "replace")
    except UnicodeDecodeError:  # an old code page. Latin-1 leaves the code whole, whatever it makes of a comment.
        text = raw.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class Unit:
    """One translation unit, read once, so that what is compiled is what the cache key describes."""

    originals: tuple[Path, ...]  # the source first, then its headers
    copies: dict[str, str]  # text by plain file name, in the same order

    @property
    def main(self) -> str:
        return next(iter(self.copies))

    def followed_by(self, text: str) -> "Unit":
        return replace(self, copies=self.copies | {self.main: self.copies[self.main] + text})

    def write(self, folder: Path) -> None:
        for name, text in self.copies.items():
            (folder / name).write_bytes(text.encode())

    def name_originals_in_ptx(self, ptx: str) -> str:
        for path in self.originals:
            escaped = path.as_posix().replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            ptx = ptx.replace(f'"{_label(path)}"', f'"{escaped}"')
        return ptx

    def error(self, compiler: str, output: str) -> CompileError:
        for path in sorted(self.originals, key=lambda path: -len(_label(path))):
            output = output.replace(_label(path), str(path))
        for name, path in zip(self.copies, self.originals, strict=True):
            output = output.replace(name, str(path))
        return CompileError(f"{compiler} could not compile {self.originals[0]}:", output)


def gather(source: Path) -> Unit:
    """Read `source` and, in turn, every header that it includes from its own folder or from INCLUDE_DIR."""
    originals = [Path(source).resolve()]

    def redirect(include: re.Match[str], folder: Path) -> str:
        directive, quoted, bracketed = include.groups()
        places = [folder / quoted, INCLUDE_DIR / quoted] if quoted else [INCLUDE_DIR / bracketed]
        header = next((place.resolve() for place in places if place.is_file()), None)
        if header is None:
            return include[0]  # the toolkit's or the system's, or else the compiler will report it
        if header not in originals:
            originals.append(header)
        return f'{directive}"{_plain_name(originals.index(header))}"'

    copies = {}
    for index, path in enumerate(originals):  # the list grows as headers are found
        text = _INCLUDE.sub(lambda include: redirect(include, path.parent), read_source(path))  # noqa: B023
        copies[_plain_name(index)] = f'#line 1 "{_label(path)}"\n{text}\n'
    return Unit(tuple(originals), copies)


def _plain_name(index: int) -> str:
    return "attn_source.cu" if index == 0 else f"attn_header_{index}.cuh"


def _label(path: Path) -> str:
    """The path in ASCII, which is all that ptxas reads. An ordinary path is its own label."""
    return quote(os.fsencode(path.as_posix()), safe="/: ,+@=()")
