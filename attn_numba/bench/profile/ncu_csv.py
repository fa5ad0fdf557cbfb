"""Read what `ncu --csv --page raw` prints: a row of metric names, a row of units, and a row for each launch."""

import csv
import re
from decimal import Decimal
from typing import NamedTuple

_PREFIXES = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}  # a Kbyte is 1,000 bytes
_SECONDS = {"ns": "1e-9", "us": "1e-6", "ms": "1e-3", "s": "1"}
_SPACES = re.compile(r"(?<=\d)[\s'’](?=\d)")  # as some locales put between thousands
_NUMBER = re.compile(r"(-?\d[\d.,]*)(?: \(.*\))?")  # a metric with instances may list them in brackets


class KernelMetrics(NamedTuple):
    kernel: str
    metrics: dict[str, float]  # in bytes, seconds and hertz, whatever units they were printed in


def parse(output: str) -> list[KernelMetrics]:
    """Lines that are not part of the table, such as ncu's own messages, are passed over."""
    rows = list(csv.reader(line for line in output.removeprefix("\ufeff").splitlines() if line.startswith('"')))
    start = next((i for i, row in enumerate(rows) if row[0] == "ID" and "Kernel Name" in row), None)
    if start is None:
        return []
    names, *table = rows[start:]
    if not table or table[0][0] or any(len(row) != len(names) for row in table):
        raise ValueError("Nsight Compute's table is cut short, or is not its raw page")
    units, *launches = table

    columns = [i for i, name in enumerate(names) if "_" in name]
    numbers = [
        {i: found[1] for i in columns if (found := _NUMBER.fullmatch(_SPACES.sub("", row[i])))} for row in launches
    ]
    point = _decimal_point([text for row in numbers for text in row.values()])
    return [
        KernelMetrics(
            row[names.index("Kernel Name")],
            {names[i]: float(_value(text, point) * _scale(units[i])) for i, text in texts.items()},
        )
        for row, texts in zip(launches, numbers, strict=True)
    ]


def _decimal_point(numbers: list[str]) -> str:
    """1,024 alone could be either. But ncu gives a fraction two places, and only the other mark can come twice."""
    return "," if any(re.search(r",\d\d$|\..*\.", text) for text in numbers) else "."


def _value(text: str, point: str) -> Decimal:
    if re.fullmatch(r"-?\d+\.\d{6}", text):  # scaled values are written like this in every locale
        return Decimal(text)
    return Decimal(text.replace("." if point == "," else ",", "").replace(point, "."))


def _scale(unit: str) -> Decimal:
    """What turns a value in a unit such as Kbyte/block or cycle/nsecond into one in plain units."""
    above, _, below = unit.partition("/")
    return _size(above) / _size(below)


def _size(unit: str) -> Decimal:
    if seconds := _SECONDS.get(unit.replace("second", "s")):
        return Decimal(seconds)
    scaled = re.fullmatch(r"([KMGTP]?)(byte|[hH]z)", unit)
    return Decimal(_PREFIXES[scaled[1]] if scaled else 1)
