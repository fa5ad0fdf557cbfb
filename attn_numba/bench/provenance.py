"""Where a benchmark or a profile comes from: the card, the software, and the very kernels that ran."""

import datetime
import platform
from collections.abc import Iterable
from typing import Any

from attn_numba import __version__
from attn_numba.bench.answers import answer_file
from attn_numba.cards import Card, dotted
from attn_numba.system import installed_versions
from attn_numba.toolchain.digest import file_digest

# A digest follows the source, which can change and still compile to the very same instructions. For such a digest,
# this gives the earlier one, whose records hold. docs/benchmark.md says how to tell.
SAME_MACHINE_CODE = {
    "13b53e90e299233a": "b87aa98191939f23",  # fused4x4
}


def describe(card: Card, command: str) -> dict[str, Any]:
    versions = {"attn-numba": __version__, "python": platform.python_version()}
    versions |= installed_versions("numpy", "numba", "numba-cuda")
    gpu = {"gpu": card.name, "capability": dotted(card.capability), "multiprocessors": card.multiprocessors}
    return gpu | {"versions": versions, "date": datetime.date.today().isoformat(), "command": command}


def digests(names: Iterable[str], backward: bool = False) -> dict[str, str]:
    """Of those names that are the package's own versions, or steps of the climb whose answers it holds."""
    from attn_numba.backward import PASSES  # only now, since these import Numba
    from attn_numba.ladder import VERSIONS

    if backward:
        return {name: PASSES[name].digest for name in names if name in PASSES}
    found = {}
    for name in names:
        if name in VERSIONS:
            found[name] = VERSIONS[name].digest
        elif file := answer_file(name):
            found[name] = file_digest(file)
    return found


def stale(machine: dict[str, Any], shown: Iterable[str], backward: bool = False) -> list[str]:
    """The kernels that have changed since they ran. "v7 without ..." and "v7 deterministic" go by their version.

    Nothing can be said of one that is not here, as an answer is not in a class's bundle.
    """
    then = machine.get("digests", {})
    ran = [name for name in dict.fromkeys(name.partition(" ")[0] for name in shown) if name in then]
    return [name for name, now in digests(ran, backward).items() if then[name] not in (now, SAME_MACHINE_CODE.get(now))]


def warning(changed: list[str]) -> str:
    """To follow the words on where a record comes from."""
    return f" (stale: {', '.join(changed)} {'has' if len(changed) == 1 else 'have'} changed since)" if changed else ""
