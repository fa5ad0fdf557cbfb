"""The files beside an answer that it imports or includes. `attn check` finds them, so grading has to as well."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from attn_numba.toolchain.sources import decode_source

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w \t,.]+))", re.MULTILINE)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"(?:\./)?(\w[\w .-]*)"', re.MULTILINE)


def gather(name: str, content: bytes, fetch: Callable[[str], bytes | None]) -> dict[str, bytes]:
    """Those of the file `name`, and theirs in turn. `fetch` gives None for a name that no file beside it has."""
    found, unread, asked = {}, [content], {name}
    while unread:
        for wanted in _mentioned(decode_source(unread.pop()), python=name.endswith(".py")):
            if wanted not in asked and len(wanted.encode()) < 256:  # no file has a longer name
                asked.add(wanted)
                if (neighbour := fetch(wanted)) is not None:
                    found[wanted] = neighbour
                    unread.append(neighbour)
    return found


def on_disk(file: Path) -> dict[str, bytes]:
    def fetch(name: str) -> bytes | None:
        return file.with_name(name).read_bytes() if file.with_name(name).is_file() else None

    return gather(file.name, file.read_bytes(), fetch)


def _mentioned(source: str, python: bool) -> Iterator[str]:
    if not python:
        yield from _INCLUDE.findall(source)
        return
    for origin, modules in _IMPORT.findall(source):
        yield from (f"{module}.py" for module in re.findall(r"(?:^|,)\s*(\w+)", origin or modules))
