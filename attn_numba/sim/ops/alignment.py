"""An access of n bytes needs an address that is a multiple of n, and a shared array is only as aligned as declared."""

from dataclasses import replace

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value, at
from attn_numba.sim.ir.regions import Region
from attn_numba.sim.report import Action, Fault, sentence


def require_aligned(group: Group, region: Region, offset: Value, width: int, action: Action) -> None:
    excess = offset & (width - 1)
    if (np.count_nonzero(excess) if excess.ndim else excess) and group.any(excess != 0):
        lane = group.first(excess != 0)
        byte = int(at(offset, lane))
        site = group.batch.site(lane, action, region.element(byte, width))
        message = (
            f"{sentence(site.note)} in one {width}-byte access. That needs an address that is a multiple of {width}, "
            f"and this one is {byte % width} past such a multiple.{misplaced(region, width)}"
        )
        raise Fault("misaligned", message, sites=(site,))
    if 0 < region.alignment < width:
        advise_alignment(group, region, width)


def advise_alignment(group: Group, region: Region, needed: int) -> None:
    """An access to a static shared array was aligned. If only by luck, say so."""
    run = group.batch.run
    if region.nbytes and 0 < region.alignment < needed and region not in run.advice:
        message = (
            f"This needs an address that is a multiple of {needed}, and {region.name} is declared with an alignment of "
            f"only {region.alignment}. It lies well by luck, which another shared array can end. "
            f"{_declare(needed)}"
        )
        run.advice[region] = replace(Fault("misaligned", message).finding(group.batch.line), advice=True)


def misplaced(region: Region, needed: int) -> str:
    """To end a message about a misaligned address, if the cause is where the array itself begins."""
    if region.space != "shared" or not region.start % needed:
        return ""
    return (
        f" A shared array is only as aligned as it is declared, and {region.name} begins {region.start % needed} bytes "
        f"past a multiple of {needed}, where the array before it ends. {_declare(needed)}"
    )


def _declare(alignment: int) -> str:
    return f"Declare it with alignment={max(alignment, 8)} in Numba, or with __align__({alignment}) in C++."
