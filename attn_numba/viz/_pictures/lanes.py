"""One memory access by one warp: which lane touched which bytes, and what that cost."""

import re
from collections import defaultdict

from matplotlib.axes import Axes

from attn_numba.sim import Access, Report
from attn_numba.sim.ir.lanes import WARP
from attn_numba.sim.ops.costs import BANK_BYTES, BANKS, warp_cost
from attn_numba.sim.report import SECTOR_BYTES
from attn_numba.viz._pictures.diagnosis import require_report, summary
from attn_numba.viz._render import style
from attn_numba.viz._render.markup import Display, counted

ROW_BYTES = BANKS * BANK_BYTES  # of the picture: four sectors, or one word of each bank


def access(
    report: Report, array: str | None = None, number: int = 0, warp: int | None = None
) -> style.Picture | Display:
    """Draw an access that `sim.launch(..., record=LINE)` kept: against sectors, or in shared memory against banks.

    `array` picks among the arrays that the line touches, and `number` among the accesses, in the order that they were
    made. `warp` is by default the first that took part.
    """
    require_report(report)
    if not report.accesses:
        how = "No access was recorded: launch with record=LINE, for a line that reads or writes an array."
        return summary(report, otherwise=how)
    chosen = _choose(report.accesses, array, number)
    warps = sorted({thread // WARP for thread in chosen.threads})
    warp = warps[0] if warp is None else warp
    if warp not in warps:
        raise ValueError(f"warp is {warp!r}, and the warps that made this access are {', '.join(map(str, warps))}")
    threads = zip(chosen.threads, chosen.offsets, strict=True)
    return _draw(chosen, warp, {thread % WARP: offset for thread, offset in threads if thread // WARP == warp})


def _choose(accesses: list[Access], array: str | None, number: int) -> Access:
    fitting = [one for one in accesses if array in (None, one.array)]
    if not fitting:
        names = ", ".join(dict.fromkeys(repr(one.array) for one in accesses))
        raise ValueError(f"array is {array!r}, and the recorded line touched {names}")
    if number not in range(len(fitting)):
        raise ValueError(f"number is {number!r}, and the accesses recorded are numbered 0 to {len(fitting) - 1}")
    chosen = fitting[number]
    if chosen.space not in ("global", "shared"):
        raise ValueError(f"{chosen.array} is in {chosen.space} memory: choose a global or shared one with array=")
    return chosen


def _draw(access: Access, warp: int, offsets: dict[int, int]) -> style.Picture:
    lanes_at = defaultdict(list)
    for lane, offset in offsets.items():
        lanes_at[offset].append(lane)
    rows = sorted({offset // ROW_BYTES for offset in lanes_at})
    cost, detail = warp_cost(offsets, access.width, access.space, access.action)
    queueing = _queueing(offsets, access.width) if access.space == "shared" and detail else set()

    picture = style.figure(9.5, 1.45 + len(rows) * (0.3 if len(rows) <= 8 else 0.15))
    axes = picture.subplots()
    _frame(axes, access, rows)
    if access.space == "global":
        for sector in {offset - offset % SECTOR_BYTES for offset in lanes_at}:
            style.box(axes, sector % ROW_BYTES, rows.index(sector // ROW_BYTES), SECTOR_BYTES, 1, style.PALE_ORANGE)
    for offset, lanes in lanes_at.items():
        text = str(lanes[0]) if len(lanes) == 1 else f"×{len(lanes)}"
        place = offset % ROW_BYTES, rows.index(offset // ROW_BYTES), access.width, 1
        colour = style.RED if offset in queueing else style.BLUE
        if len(text) <= access.width:
            style.box(axes, *place, colour, text, size=7.5 if access.width > 2 else 6)
        else:
            style.box(axes, *place, colour)
            if len(lanes) > 1:
                style.label(axes, place[0] + access.width + 0.4, place[1] + 0.5, text, 7.5, ha="left")

    verb = {"read": "reads", "write": "writes", "atomic": "updates"}[access.action]
    name = re.sub(r"^argument \d+\.", "", access.array)  # a field of a C++ struct
    what = f"Warp {warp} {verb} {name} in {access.space} memory, {counted(access.width, 'byte')} a lane"
    key = "A number is the lane that wants those bytes; ×n means that n lanes do."
    if access.space == "global":
        price = f"{counted(cost, 'sector')}, {detail / (cost * SECTOR_BYTES):.0%} of their bytes used"
        key += " Yellow is moved but not wanted." * (detail < cost * SECTOR_BYTES)
    else:
        price = f"{counted(cost, 'wavefront')}, {counted(detail, 'bank conflict')}"
        key += " Red lanes queue for a bank." * bool(queueing)
    style.headline(picture, what if access.action == "atomic" else f"{what}: {price}")
    style.caption(picture, key)
    return picture


def _queueing(offsets: dict[int, int], width: int) -> set[int]:
    """The offsets whose bank has another word to supply to the lanes that are served together."""
    together = ROW_BYTES // max(width, BANK_BYTES)
    queues = defaultdict(set)
    for lane, offset in offsets.items():
        queues[lane // together, offset % ROW_BYTES // BANK_BYTES].add(offset)
    return {offset for queue in queues.values() if len({o // BANK_BYTES for o in queue}) > 1 for offset in queue}


def _frame(axes: Axes, access: Access, rows: list[int]) -> None:
    unit, name = (SECTOR_BYTES, "sector") if access.space == "global" else (BANK_BYTES, "bank")
    axes.set(xlim=(0, ROW_BYTES), ylim=(len(rows), 0), facecolor="#F3F3F3")
    axes.spines[:].set_visible(False)
    axes.vlines(range(0, ROW_BYTES, unit), 0, len(rows), color="white", linewidth=1.5, zorder=0)
    axes.set_xticks([start + unit / 2 for start in range(0, ROW_BYTES, unit)], map(str, range(ROW_BYTES // unit)))
    axes.set_yticks([i + 0.5 for i in range(len(rows))], [f"{row * ROW_BYTES:,}" for row in rows])
    axes.tick_params(length=0, labelsize=7.5, labelcolor=style.INK, labeltop=True, labelbottom=False)
    axes.set_title(f"{name} within each {ROW_BYTES} bytes", fontsize=8.5, color=style.INK)
    axes.set_ylabel("byte", fontsize=8.5, color=style.INK)
